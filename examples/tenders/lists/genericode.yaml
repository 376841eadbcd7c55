# Reads an OASIS genericode list, in which an attribute says which column each value is in.
meta: {name: genericode, root_element: CodeList, unmapped: drop}
nodes:
  CodeList:
    table: lists
    fields: {}
    children:
      rows: {node: Row, path: SimpleCodeList/Row, cardinality: many}
  Row:
    table: codes
    fields:
      code: Value[@ColumnRef='code']/SimpleValue
      name: Value[@ColumnRef='name']/SimpleValue
      spanish_name: Value[@ColumnRef='nombre']/SimpleValue
