name: erste-hungary
description: Erste Bank (Hungary) current account, with Hungarian column names.
recognize:
  header: [Tranzakció dátuma, Partner neve, Tranzakció összege, Közlemény, Egyenleg]
config:
  columns: { date: Tranzakció dátuma, amount: Tranzakció összege, balance: Egyenleg, description: Közlemény, counterparty: Partner neve }
