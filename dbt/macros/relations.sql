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

{#
  Renames a relation, and runs a statement that makes another under its name.  That gets its grants, its comments and the
  views on it.  Anything else that depends on it would stay with the old one unnoticed, and is refused.
#}
{% macro take_place_of(relation, renamed, creation) %}
  {% set grants = scd2.grants_of(relation) %}
  {% set oid = scd2.name_literal(relation) ~ '::regclass' %}
  {% set query %}
    select format('create or replace view %s %s as %s', c.oid::regclass, 'with (' || array_to_string(c.reloptions, ', ') || ')', pg_get_viewdef(c.oid)) as sql
    from pg_class c
    where c.relkind = 'v' and c.oid <> {{ oid }}
      and c.oid in (select ev_class from pg_depend join pg_rewrite r on (classid, objid) = (r.tableoid, r.oid) where refobjid = {{ oid }})
    union all
    select format('comment on %s is %L', case objsubid when 0 then {{ scd2.literal(('view ' if relation.is_table else 'table ') ~ relation.render()) }}
                  else 'column ' || {{ scd2.name_literal(relation) }} || '.' || quote_ident(attname) end, description)
    from pg_description left join pg_attribute on (attrelid, attnum) = (objoid, objsubid)
    where (classoid, objoid) = ('pg_class'::regclass, {{ oid }})
  {% endset %}
  {% set statements = scd2.rows(query) %}

  {% do run_query('alter table ' ~ relation.render() ~ ' rename to ' ~ scd2.quote(renamed.identifier)) %}
  {% do run_query(creation) %}
  {% for statement in statements %}
    {% do run_query(statement.sql) %}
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
    select 'row security' from pg_class where oid = {{ scd2.name_literal(renamed) }}::regclass and relrowsecurity
  {% endset %}
  {% set names = scd2.rows(query) | map(attribute='name') | sort %}
  {% if names %}
    {% do scd2.refuse(relation.render() ~ ' has not been moved, since these cannot move with it: '
                      ~ names | join(', ') | replace(renamed.identifier, relation.identifier) ~ '. Drop them, run this again, and make them anew.') %}
  {% endif %}
{% endmacro %}
