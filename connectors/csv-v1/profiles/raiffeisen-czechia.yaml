name: raiffeisen-czechia
description: Raiffeisenbank (Czechia) current account, whose description is the message to the payee.
recognize:
  header: [Datum provedení, Kategorie transakce, Typ transakce, Zpráva]
config:
  columns: { date: Datum provedení, description: Zpráva }
