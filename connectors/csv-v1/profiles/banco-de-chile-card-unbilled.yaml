name: banco-de-chile-card-unbilled
description: Banco de Chile and Edwards credit card, unbilled movements. Payments are positive, like purchases.
recognize:
  header: [Fecha, Descripción, Cuotas, Monto ($), Tipo de Tarjeta, Ciudad]
config:
  sign: money_out_positive
  money_in: [Pago Pesos, Pago Dolar, Monto Cancelado]
