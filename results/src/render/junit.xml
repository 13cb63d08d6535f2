<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="linkgauge">
{%- for suite, tests in suites %}
  <testsuite name="{{ suite }}" tests="{{ tests|length }}" errors="0"
    {%- if started %} timestamp="{{ started }}"{% endif %}
    {{- " " }}failures="{{ tests|selectattr("status", "eq", "failed")|list|length }}"
    {{- " " }}skipped="{{ tests|selectattr("status", "eq", "waived")|list|length }}"
    {{- " " }}time="{{ "%.3f"|format(tests|map(attribute="seconds")|sum) }}">
  {%- for test in tests %}
    <testcase classname="{{ suite }}" name="{{ test.name }}" time="{{ "%.3f"|format(test.seconds) }}">
    {%- if test.status == "failed" %}<failure message="{{ test.message }}"/>
    {%- elif test.status == "waived" %}<skipped message="{{ test.message }}"/>
    {%- elif test.message %}<system-out>{{ test.message }}</system-out>
    {%- endif %}</testcase>
  {%- endfor %}
  </testsuite>
{%- endfor %}
</testsuites>
