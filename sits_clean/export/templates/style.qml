{% from "styles.xml" import style %}
<qgis version="3.22">
{{ style(kind, classes, verdicts, review) }}
</qgis>
