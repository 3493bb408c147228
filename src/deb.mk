# "make deb" packs a Debian package for the server of PG_CONFIG, into DIST_DIR.  It needs dpkg-dev, and not root.
# DEBFULLNAME and DEBEMAIL name its maintainer.

DEB_NAME = postgresql-$(MAJORVERSION)-scd2
DEB_ROOT = .deb/debian/$(DEB_NAME)
DEB_DOCS = $(DEB_ROOT)/usr/share/doc/$(DEB_NAME)
DEB_LIBRARY = $(pkglibdir)/scd2.so

# The package depends on Debian's server, so it must put its files where that one looks.
ifneq ($(filter deb,$(MAKECMDGOALS)),)
ifneq ($(pkglibdir),/usr/lib/postgresql/$(MAJORVERSION)/lib)
$(error $(PG_CONFIG) is not of a server from a Debian package; use "make install" for it)
endif
endif

.PHONY: deb
deb: all
	rm -rf .deb
	$(MAKE) install DESTDIR=$(DEB_ROOT)
	strip --strip-unneeded $(DEB_ROOT)$(DEB_LIBRARY)
	mkdir -p $(DEB_DOCS) $(DEB_ROOT)/DEBIAN
	cp -R README.md docs dbt $(DEB_DOCS)
# What dbt leaves in the example may hold rows and passwords.
	cd $(DEB_DOCS)/dbt/example && rm -rf dbt_packages logs target package-lock.yml .user.yml
# dpkg-shlibdeps insists on a debian/control, though it needs nothing from it.
	cd .deb && touch debian/control && dpkg-shlibdeps debian/$(DEB_NAME)$(DEB_LIBRARY)
	printf '%s\n' >$(DEB_ROOT)/DEBIAN/control \
	    'Package: $(DEB_NAME)' \
	    'Version: $(DIST_VERSION)-1' \
	    "Architecture: $$(dpkg --print-architecture)" \
	    "Maintainer: $${DEBFULLNAME:-The scd2 developers}$${DEBEMAIL:+ <$$DEBEMAIL>}" \
	    "Installed-Size: $$(du -sk --apparent-size $(DEB_ROOT)/usr | cut -f 1)" \
	    "Depends: postgresql-$(MAJORVERSION), $$(sed -n 's/^shlibs:Depends=//p' .deb/debian/substvars)" \
	    'Section: database' \
	    'Priority: optional' \
	    'Description: slowly changing dimension (type 2) history for PostgreSQL $(MAJORVERSION)' \
	    ' Keeps the history of entities from full exports, change events and triggers,' \
	    ' and reads it as of any moment or business period.'
	chmod -R a-sx,u=rwX,go=rX $(DEB_ROOT)
	dpkg-deb --root-owner-group --build $(DEB_ROOT) '$(DIST_DIR)/'
