{# Finds settings that are misspelt, misplaced or given twice, which dbt itself would pass over. #}

{# The name without case and underscores, and each way of leaving out one letter. #}
{% macro spellings(name) %}
  {% set plain = name | lower | replace('_', '') | replace('-', '') %}
  {% set spellings = [plain] %}
  {% for position in range(plain | length) if plain | length > 4 %}
    {% do spellings.append(plain[:position] ~ plain[position + 1:]) %}
  {% endfor %}
  {{ return(spellings) }}
{% endmacro %}

{# The first of "names" that is one slip away from this one, or none. #}
{% macro near_name(name, names) %}
  {% set spellings = scd2.spellings(name | string) %}
  {% for known in names if scd2.spellings(known) | select('in', spellings) | list %}
    {{ return(known) }}
  {% endfor %}
  {{ return(none) }}
{% endmacro %}

{# Refuses any name under meta.scd2 that is not among these. #}
{% macro check_names(node, names) %}
  {% for name in scd2.own_settings(node) if name not in names %}
    {% set near = scd2.near_name(name, names) %}
    {% do scd2.refuse(node.name ~ ' has no setting ' ~ name ~ ' under meta.scd2. '
                      ~ ('Did you mean ' ~ near ~ '?' if near else 'It takes: ' ~ names | sort | join(', ') ~ '.')) %}
  {% endfor %}
{% endmacro %}

{# "names" are also read outside meta.scd2, and "new_names" only there. #}
{% macro check_config(node, names, new_names) %}
  {% set meta = node.config.get('meta') or {} %}
  {% set own = scd2.own_settings(node) %}
  {% do scd2.check_names(node, names + new_names) %}
  {% for name in own if name in new_names %}
    {% if loop.first %}
      {% do scd2.require_extension('The setting ' ~ name ~ ' of ' ~ node.name) %}
    {% endif %}
  {% endfor %}

  {% for name in (node.config | list + meta | list) | unique(case_sensitive=true) if name not in own %}
    {% set direct = scd2.direct_setting(node, name) %}
    {% if name in names %}
      {% if name in meta and direct not in [none, meta[name]] %}
        {% do exceptions.warn(node.name ~ ' has ' ~ name ~ ' twice: ' ~ scd2.json(meta[name]) ~ ' under meta, which may be its folder\'s, and '
                              ~ scd2.json(direct) ~ ' directly. The first is used. Set it under meta.scd2, which outranks both.') %}
      {% endif %}
    {% elif name in new_names %}
      {% if direct is not none %}
        {% do exceptions.warn(node.name ~ ': ' ~ name ~ ' is ignored, since it is read only under meta.scd2.') %}
      {% endif %}
    {% elif direct is not none or name in meta %}
      {% set near = scd2.near_name(name, names) %}
      {% if near %}
        {% do exceptions.warn(node.name ~ ': ' ~ name ~ ' is ignored. Did you mean ' ~ near ~ '?') %}
      {% endif %}
    {% endif %}
  {% endfor %}
{% endmacro %}
