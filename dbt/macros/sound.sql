{# Fails with a row for each overlap, gap or other damage in a history. #}
{% test sound(model) %}
  select * from {{ scd2.invocation('check', [scd2.name_literal(scd2.history_behind(model))]) }}
{% endtest %}
