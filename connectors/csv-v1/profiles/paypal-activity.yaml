name: paypal-activity
description: PayPal's activity download, whose memo rows move no money.
recognize:
  header: [Date, Name, Gross, Fee, Net, Balance Impact]
config:
  columns: { direction: Balance Impact, counterparty: Name }
  directions: { Debit: out, Credit: in, Memo: skip }
  sign: money_out_negative
