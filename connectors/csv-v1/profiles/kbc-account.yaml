name: kbc-account
description: KBC (Belgium) current account, with Dutch column names.
recognize:
  header: [Rekeningnummer, Munt, Datum, Omschrijving, credit, debet, Naam tegenpartij]
config:
  columns: { account: Rekeningnummer, currency: Munt, description: Omschrijving, counterparty: Naam tegenpartij, debit: debet, credit: credit }
