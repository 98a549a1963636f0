name: kbc-card
description: KBC (Belgium) credit card, with Dutch column names.
recognize:
  header: [kredietkaart, datum verrichting, Datum verrekening, credit, debet, munt, Handelaar]
config:
  columns: { date: datum verrichting, post_date: Datum verrekening, currency: munt, description: Handelaar, counterparty: Handelaar, debit: debet, credit: credit }
