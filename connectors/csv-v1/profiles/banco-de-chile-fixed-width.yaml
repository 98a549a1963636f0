name: banco-de-chile-fixed-width
description: Banco de Chile current and FAN accounts, as text with no header and no separators.
recognize:
  line_starts: "9999999999999999999?????????????????9999999999999999999999+"
  line_ends: "A9999999999999"
config:
  fixed_width:
    account: [1, 11]
    date: [12, 19]
    amount: [37, 58]
    # A long description pushes the last fields to the right, so they are counted from the end.
    description: [63, -15]
    direction: [-14, -14]
  directions: { C: out, A: in, S: skip }
