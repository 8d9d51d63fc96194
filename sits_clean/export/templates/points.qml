<qgis version="3.22">
  <renderer-v2 type="categorizedSymbol" attr="if(&quot;label&quot; IS NULL, 'to label', 'labelled')">
    <categories>
      <category value="to label" label="to label" symbol="0" render="true"/>
      <category value="labelled" label="labelled" symbol="1" render="true"/>
    </categories>
    <symbols>
      {% for color in ("#ff00c8", "#ffffff") %}
      <symbol name="{{ loop.index0 }}" type="marker" alpha="1">
        <layer class="SimpleMarker" enabled="1">
          <Option type="Map"><Option name="color" type="QString" value="{{ color }}"/></Option>
        </layer>
      </symbol>
      {% endfor %}
    </symbols>
  </renderer-v2>
  <fieldConfiguration>
    <field name="label">
      <editWidget type="ValueMap">
        <config>
          <Option type="Map">
            <Option name="map" type="List">
              {# The long value is how QGIS spells NULL in a drop-down. #}
              <Option type="Map"><Option name="(not labelled)" type="QString" value="{2839923C-8B7D-419E-B84B-CA2FE9B80EC7}"/></Option>
              {% for label in labels %}
              <Option type="Map"><Option name="{{ label }}" type="QString" value="{{ label }}"/></Option>
              {% endfor %}
            </Option>
          </Option>
        </config>
      </editWidget>
    </field>
    {% for name in ("stratum", "stratum_hectares") %}
    <field name="{{ name }}"><editWidget type="Hidden"><config><Option/></config></editWidget></field>
    {% endfor %}
  </fieldConfiguration>
  <attributetableconfig>
    <columns>
      {% for name in ("point_id", "label", "stratum", "stratum_hectares") %}
      <column type="field" name="{{ name }}" hidden="{{ name.startswith('stratum') | int }}" width="-1"/>
      {% endfor %}
    </columns>
  </attributetableconfig>
  <editable><field name="point_id" editable="0"/></editable>
</qgis>
