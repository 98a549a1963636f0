name: banco-de-chile-card-billed
description: Banco de Chile and Edwards credit card, billed movements. Payments are positive, like purchases.
recognize:
  header: [Fecha, Descripción, Cuotas, Monto ($), Categoría]
config:
  sign: money_out_positive
  money_in: [Pago Pesos, Pago Dolar, Monto Cancelado]
