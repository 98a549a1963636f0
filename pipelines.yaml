# What Habilitalo imports and runs. `habilitalo check` tells you of any mistake in it.

# A database takes declarations only from a folder that has the same name here.
project: habilitalo

organizations:
  demo:
    timezone: America/Santiago
    feeds:
      checking:
        connector: csv-v1 # every statement format, told by its bytes
        account: assets:bank:checking
        currency: CLP
        config: { inbox: examples/checking } # feed.sync takes the new files of this folder
      dollars:
        connector: csv-v1
        account: assets:bank:dollars
        currency: USD
        config: { inbox: examples/dollars }
      card:
        connector: csv-v1
        account: liabilities:card:business
        currency: CLP
        kind: card
        config: { inbox: examples/card }

# For every organization. The first rule that matches gives the category; `habilitalo rules run` applies changes to the past.
rules:
  - { match: { description: 'previred|cotizaciones|\bafp\b|fonasa|isapre', direction: out }, account: expenses:social-security }
  - { match: { description: 'remuneracion|nomina|sueldo', direction: out }, account: expenses:payroll }
  - { match: { description: 'remuneracion|sueldo', direction: in }, account: income:salary }
  - { match: { description: '\b(sii|tgr|f29)\b|tesoreria|impuesto' }, account: expenses:taxes }
  - { match: { description: 'comision|mantencion|interes', direction: out }, account: expenses:bank-fees }
  - { match: { description: 'interes', direction: in }, account: income:interest }
  - { match: { description: 'transbank|getnet|sumup|webpay', direction: in }, account: income:sales }
  - { match: { description: 'arriendo|gastos? comun', direction: out }, account: expenses:rent }
  - { match: { description: '\b(enel|cge|saesa|chilquinta|aguas andinas|essbio|esval|metrogas|lipigas|abastible)\b' }, account: expenses:utilities }
  - { match: { description: '\b(entel|movistar|vtr|wom|gtd)\b' }, account: expenses:telecom }
  - { match: { description: '\b(lider|jumbo|unimarc|tottus|santa isabel)\b' }, account: expenses:groceries }
  - { match: { description: '\b(copec|shell|aramco|petrobras)\b' }, account: expenses:fuel }
  - { match: { description: '\b(pedidosya|rappi|uber ?eats)\b' }, account: expenses:meals }
  - { match: { description: '\b(uber|cabify|didi|autopista|peaje|latam)\b' }, account: expenses:transport }
  - { match: { description: '\b(cruz verde|salcobrand|farmacias? ahumada)\b' }, account: expenses:health }
  - { match: { description: '\b(sodimac|construmart|easy)\b' }, account: expenses:supplies }
  - { match: { description: '\b(netflix|spotify|google|microsoft|adobe)\b' }, account: expenses:subscriptions }

pipelines:
  demo:
    steps:
      sync: { job: feed.sync } # done when the files that it found are posted
      verify: { job: ledger.verify, needs: [sync] }
      analyze: { job: analysis.run, needs: [sync] }
