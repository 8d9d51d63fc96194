{# The inside of each layer's style, shared by QML files, GeoPackages and the project. #}
{% macro symbol(name, shape, color, outline, width=0.2, size=1.6, fill="solid") %}
<symbol name="{{ name }}" type="{{ 'marker' if shape == 'points' else 'fill' }}" alpha="1">
  <layer class="{{ 'SimpleMarker' if shape == 'points' else 'SimpleFill' }}" enabled="1">
    <Option type="Map">
      <Option name="color" type="QString" value="{{ color }}"/>
      <Option name="style" type="QString" value="{{ fill }}"/>
      <Option name="size" type="QString" value="{{ size }}"/>
      <Option name="outline_color" type="QString" value="{{ outline }}"/>
      <Option name="outline_width" type="QString" value="{{ width }}"/>
    </Option>
  </layer>
</symbol>
{% endmacro %}

{% macro landcover(classes) %}
<pipe>
  <rasterrenderer type="paletted" band="1" opacity="1">
    <colorPalette>
      {% for class in classes %}
      <paletteEntry value="{{ class.code }}" color="{{ class.color }}" alpha="255" label="{{ class.label }}"/>
      {% endfor %}
    </colorPalette>
  </rasterrenderer>
</pipe>
{% endmacro %}

{% macro confidence() %}
<pipe>
  <rasterrenderer type="singlebandpseudocolor" band="1" opacity="1" classificationMin="0" classificationMax="1">
    <rastershader>
      <colorrampshader colorRampType="INTERPOLATED" minimumValue="0" maximumValue="1">
        <item value="0" color="#d7301f" alpha="255" label="0: unlike the training data"/>
        <item value="0.01" color="#2a1a5e" alpha="255" label="0.01"/>
        <item value="0.5" color="#2a8c8c" alpha="255" label="0.5"/>
        <item value="1" color="#f7f3a3" alpha="255" label="1"/>
      </colorrampshader>
    </rastershader>
  </rasterrenderer>
</pipe>
{% endmacro %}

{% macro by_class(shape, classes) %}
<renderer-v2 type="categorizedSymbol" attr="code">
  <categories>
    {% for class in classes %}
    <category value="{{ class.code }}" label="{{ class.label }}" symbol="{{ loop.index0 }}" render="true"/>
    {% endfor %}
  </categories>
  <symbols>
    {% for class in classes %}{{ symbol(loop.index0, shape, class.color, "#333333") }}{% endfor %}
  </symbols>
</renderer-v2>
{% endmacro %}

{% macro by_verdict(shape, verdicts) %}
<renderer-v2 type="categorizedSymbol" attr="verdict" enableorderby="1">
  <categories>
    {% for verdict in verdicts %}
    <category value="{{ verdict }}" label="{{ verdict }}" symbol="{{ loop.index0 }}" render="true"/>
    {% endfor %}
  </categories>
  <symbols>
    {% for verdict, color in verdicts.items() %}
    {% if verdict in ("removed", "unsure") and shape == "areas" %}
    {{ symbol(loop.index0, shape, color, color, width=0.7, fill="diagonal_x") }}
    {% elif verdict in ("removed", "unsure") %}
    {{ symbol(loop.index0, shape, color, "#222222", size=2.6) }}
    {% else %}
    {{ symbol(loop.index0, shape, ("#00" if shape == "areas" else "#ff") ~ color[1:], color, width=0.15) }}
    {% endif %}
    {% endfor %}
  </symbols>
  {# The doubtful parcels are drawn last, so that no neighbour covers their outlines. #}
  <orderby><orderByClause asc="1" nullsFirst="1">"score"</orderByClause></orderby>
</renderer-v2>
{% endmacro %}

{% macro evidence(review) %}
<customproperties>
  <Option type="Map">
    {% set variables = review.variables %}
    {% for key, texts in (("variableNames", variables.keys()), ("variableValues", variables.values())) %}
    <Option name="{{ key }}" type="StringList">
      {% for text in texts %}<Option type="QString" value="{{ text }}"/>{% endfor %}
    </Option>
    {% endfor %}
  </Option>
</customproperties>
<previewExpression>"parcel_id"</previewExpression>
<mapTip enabled="1">[% eval(@sits_clean_evidence) %]</mapTip>
<attributetableconfig sortExpression="{{ review.order }}" sortOrder="1">
  <columns>
    {% for name, shown in review.table_columns.items() %}
    <column type="field" name="{{ name }}" hidden="{{ (not shown) | int }}" width="{{ 220 if name == 'reason' else -1 }}"/>
    {% endfor %}
  </columns>
</attributetableconfig>
<editable>
  {% for name in review.locked %}<field name="{{ name }}" editable="0"/>{% endfor %}
</editable>
{# The evidence is the label above `decision`: unlike the HTML widget, a label works in every build of QGIS. #}
<labelOnTop><field name="decision" labelOnTop="1"/></labelOnTop>
<dataDefinedFieldProperties>
  <field name="decision">
    <Option type="Map">
      <Option name="properties" type="Map">
        <Option name="dataDefinedAlias" type="Map">
          <Option name="active" type="bool" value="true"/>
          <Option name="expression" type="QString" value="eval(@sits_clean_evidence) || '&lt;p&gt;Your decision:&lt;/p&gt;'"/>
          <Option name="type" type="int" value="3"/>
        </Option>
      </Option>
    </Option>
  </field>
</dataDefinedFieldProperties>
<editorlayout>tablayout</editorlayout>
<attributeEditorForm>
  {% for title, names in (("Evidence", review.editable), ("Attributes", review.locked)) %}
  <attributeEditorContainer name="{{ title }}" groupBox="0" columnCount="1" showLabel="1">
    {% for name in names if review.table_columns[name] %}<attributeEditorField name="{{ name }}" showLabel="1"/>{% endfor %}
  </attributeEditorContainer>
  {% endfor %}
</attributeEditorForm>
{% endmacro %}

{% macro decisions(classes) %}
<fieldConfiguration>
  <field name="decision">
    <editWidget type="ValueMap">
      <config>
        <Option type="Map">
          <Option name="map" type="List">
            {# The long value is how QGIS spells NULL in a drop-down. #}
            <Option type="Map"><Option name="(undecided)" type="QString" value="{2839923C-8B7D-419E-B84B-CA2FE9B80EC7}"/></Option>
            {% for choice in ["keep", "remove"] + classes | map(attribute="label") | list %}
            <Option type="Map"><Option name="{{ choice }}" type="QString" value="{{ choice }}"/></Option>
            {% endfor %}
          </Option>
        </Option>
      </config>
    </editWidget>
  </field>
</fieldConfiguration>
{% endmacro %}

{% macro style(kind, classes, verdicts, review) %}
{% set subject, _, shape = kind.partition("_") %}
{% if kind == "landcover" %}{{ landcover(classes) }}
{% elif kind == "confidence" %}{{ confidence() }}
{% elif subject == "class" %}{{ by_class(shape, classes) }}
{% elif subject == "verdict" %}{{ by_verdict(shape, verdicts) }}{{ decisions(classes) }}{{ evidence(review) }}
{% else %}
<renderer-v2 type="singleSymbol">
  <symbols>{{ symbol(0, "points", verdicts.removed, "#ffffff") }}</symbols>
</renderer-v2>
{% endif %}
{% endmacro %}
