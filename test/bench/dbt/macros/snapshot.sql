{% materialization snapshot, adapter='postgres' %}
  {{ return(scd2.snapshot()) }}
{% endmaterialization %}
