# What Habilitalo imports and runs. `habilitalo check` tells you of any mistake in it.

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

pipelines:
  demo:
    steps:
      sync: { job: feed.sync } # done when the files that it found are posted
      verify: { job: ledger.verify, needs: [sync] }
