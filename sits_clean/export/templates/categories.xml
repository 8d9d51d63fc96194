<PAMDataset>
  <PAMRasterBand band="1">
    <CategoryNames>
      {% for code in range(1 + labels | max) %}
      <Category>{{ labels.get(code, "") }}</Category>
      {% endfor %}
    </CategoryNames>
    <GDALRasterAttributeTable tableType="thematic">
      {# Types: 0 is an integer and 2 a text. Usages: 5 is the pixel value, 2 the name, 6 to 8 the colour. #}
      {% for name, type, usage in [("Value", 0, 5), ("Class", 2, 2), ("Red", 0, 6), ("Green", 0, 7), ("Blue", 0, 8)] %}
      <FieldDefn index="{{ loop.index0 }}"><Name>{{ name }}</Name><Type>{{ type }}</Type><Usage>{{ usage }}</Usage></FieldDefn>
      {% endfor %}
      {% for class in classes %}
      <Row index="{{ loop.index0 }}"><F>{{ class.code }}</F><F>{{ class.label }}</F>{% for at in (1, 3, 5) %}<F>{{ class.color[at:at + 2] | int(base=16) }}</F>{% endfor %}</Row>
      {% endfor %}
    </GDALRasterAttributeTable>
  </PAMRasterBand>
</PAMDataset>
