name: ing-netherlands
description: ING (Netherlands) current account. A column says whether each amount went out (Af) or in (Bij).
recognize:
  header: [Datum, Naam / Omschrijving, Af Bij, Bedrag (EUR)]
config:
  columns: { description: Naam / Omschrijving, direction: Af Bij, amount: Bedrag (EUR) }
  directions: { Af: out, Bij: in }
