{# Looks relations up, and puts one in another's place.  dbt's cache is not asked, since it misses this transaction's changes. #}

{% macro exists(relation) %}
  {{ return(scd2.rows('select to_regclass(' ~ scd2.name_literal(relation) ~ ') as oid')[0].oid is not none) }}
{% endmacro %}

{# The type of each column, by name and in order. #}
{% macro column_types(relation) %}
  {% set types = {} %}
  {% for column in scd2.rows('select attname, format_type(atttypid, atttypmod) as type from pg_attribute where attrelid = '
                             ~ scd2.name_literal(relation) ~ '::regclass and attnum > 0 and not attisdropped order by attnum') %}
    {% do types.update({column.attname: column.type}) %}
  {% endfor %}
  {{ return(types) }}
{% endmacro %}

{# A name beside the relation's that is not in use. #}
{% macro free_name(relation, suffix) %}
  {% for number in [''] + range(2, 1000) | list %}
    {% if not scd2.exists(scd2.beside(relation, suffix ~ number)) %}
      {{ return(scd2.beside(relation, suffix ~ number)) }}
    {% endif %}
  {% endfor %}
  {% do scd2.refuse('There are too many tables like ' ~ scd2.beside(relation, suffix).render() ~ '. Drop those that you no longer need.') %}
{% endmacro %}

{# What others than its owner may do with a relation, or with one of its columns. #}
{% macro grants_of(relation) %}
  {% set query %}
    select a.privilege_type as privilege, l.attname as column, a.is_grantable,
           case a.grantee when 0 then 'public' else a.grantee::regrole::text end as grantee
    from pg_class c,
         lateral (select null, c.relacl union all select attname, attacl from pg_attribute where attrelid = c.oid and not attisdropped) l (attname, acl),
         aclexplode(l.acl) a
    where c.oid = {{ scd2.name_literal(relation) }}::regclass and a.grantee <> c.relowner
  {% endset %}
  {{ return(scd2.rows(query)) }}
{% endmacro %}

{# Gives it just these grants, whatever the default privileges have given it. #}
{% macro set_grants(relation, grants) %}
  {% for grantee in scd2.grants_of(relation) | map(attribute='grantee') | unique(case_sensitive=true) %}
    {% do run_query('revoke all on ' ~ relation.render() ~ ' from ' ~ grantee ~ ' cascade') %}
  {% endfor %}
  {% for grant in grants %}
    {% do run_query('grant ' ~ grant.privilege ~ (' (' ~ scd2.quote(grant.column) ~ ')' if grant.column) ~ ' on ' ~ relation.render()
                    ~ ' to ' ~ grant.grantee ~ (' with grant option' if grant.is_grantable)) %}
  {% endfor %}
{% endmacro %}

{# Statements that give its comments to a relation of this kind and the same name. #}
{% macro comments_of(relation, kind) %}
  {% set query %}
    select format('comment on %s is %L', case objsubid when 0 then {{ scd2.literal(kind ~ ' ' ~ relation.render()) }}
                  else 'column ' || {{ scd2.name_literal(relation) }} || '.' || quote_ident(attname) end, description) as sql
    from pg_description left join pg_attribute on (attrelid, attnum) = (objoid, objsubid)
    where (classoid, objoid) = ('pg_class'::regclass, {{ scd2.name_literal(relation) }}::regclass)
  {% endset %}
  {{ return(scd2.rows(query) | map(attribute='sql') | list) }}
{% endmacro %}

{# The other lasting views that read these relations or their row types.  "replacement" is null for one that the current role cannot replace. #}
{% macro views_on(relations) %}
  {% set oids %} array[{% for relation in relations %}{{ scd2.name_literal(relation) }}{{ ', ' if not loop.last }}{% endfor %}]::regclass[] {% endset %}
  {% set query %}
    select c.oid::regclass as name, nspname as schema, relname as identifier, case relkind when 'v' then 'view' else 'materialized view' end as kind,
           case when relkind = 'v' and pg_has_role(relowner, 'USAGE') and has_schema_privilege(n.oid, 'CREATE')
                then format('create or replace view %s %s as %s', c.oid::regclass, 'with (' || array_to_string(reloptions, ', ') || ')', pg_get_viewdef(c.oid))
           end as replacement
    from pg_class c join pg_namespace n on n.oid = relnamespace
    where relkind in ('v', 'm') and relpersistence <> 't' and c.oid <> all ({{ oids }})
      and c.oid in (select ev_class from pg_class t
                    join pg_depend d on (refclassid, refobjid) in ((t.tableoid, t.oid), ('pg_type'::regclass, t.reltype))
                    join pg_rewrite r on (classid, objid) = (r.tableoid, r.oid) where t.oid = any ({{ oids }}))
    order by relname
  {% endset %}
  {{ return(scd2.rows(query)) }}
{% endmacro %}

{# Gives a relation the owner of another. #}
{% macro give_owner(relation, other) %}
  {% for row in scd2.rows('select o.relowner::regrole as owner from pg_class o, pg_class r where o.relowner <> r.relowner and o.oid = '
                          ~ scd2.name_literal(other) ~ '::regclass and r.oid = ' ~ scd2.name_literal(relation) ~ '::regclass') %}
    {% do run_query('alter table ' ~ relation.render() ~ ' owner to ' ~ row.owner) %}
  {% endfor %}
{% endmacro %}

{#
  Renames a relation, and runs a statement that makes another under its name.  That gets its owner, its grants, its comments
  and the views on it.  Anything else that depends on it would stay with the old one unnoticed, and is refused.
#}
{% macro take_place_of(relation, renamed, creation) %}
  {% set grants = scd2.grants_of(relation) %}
  {% set statements = scd2.views_on([relation]) | map(attribute='replacement') | select | list
                      + scd2.comments_of(relation, 'view' if relation.is_table else 'table') %}

  {% do run_query('alter table ' ~ relation.render() ~ ' rename to ' ~ scd2.quote(renamed.identifier)) %}
  {% do run_query(creation) %}
  {% do scd2.give_owner(relation, renamed) %}
  {% for statement in statements %}
    {% do run_query(statement) %}
  {% endfor %}
  {% do scd2.refuse_dependents(relation, renamed) %}
  {% do scd2.set_grants(relation, grants) %}
  {% do scd2.set_grants(renamed, []) %}
{% endmacro %}

{% macro refuse_dependents(relation, renamed) %}
  {% set query %}
    select distinct coalesce((select pg_describe_object('pg_class'::regclass, ev_class, 0) from pg_rewrite r
                              where (r.tableoid, r.oid) = (d.classid, d.objid) and rulename = '_RETURN'),
                             pg_describe_object(d.classid, d.objid, d.objsubid)) as name
    from pg_class c
    join pg_depend d on (d.refclassid, d.refobjid) in ((c.tableoid, c.oid), ('pg_type'::regclass, c.reltype))
    where c.oid = {{ scd2.name_literal(renamed) }}::regclass
      and (d.classid in ('pg_policy'::regclass, 'pg_publication_rel'::regclass)
           or exists (select from pg_trigger t where (t.tableoid, t.oid) = (d.classid, d.objid) and not tgisinternal)
           or d.deptype = 'n' and not exists (select from pg_depend own
                                              where (own.classid, own.objid, own.refobjid) = (d.classid, d.objid, c.oid) and own.deptype in ('a', 'i')))
    union all
    select 'the default of column ' || quote_ident(attname) from pg_attribute
    where attrelid = {{ scd2.name_literal(renamed) }}::regclass and not attisdropped and (atthasdef or attidentity <> '')
    union all
    select 'row security' from pg_class where oid = {{ scd2.name_literal(renamed) }}::regclass and relrowsecurity
  {% endset %}
  {% set names = scd2.rows(query) | map(attribute='name') | sort %}
  {% if names %}
    {% do scd2.refuse(relation.render() ~ ' has not been moved, since these cannot move with it: '
                      ~ names | join(', ') | replace(renamed.identifier, relation.identifier) ~ '. Drop them first, and afterwards make anew those that you still need.') %}
  {% endif %}
{% endmacro %}
