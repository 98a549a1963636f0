name: cmr-falabella
description: CMR Falabella credit card. A row that is not yet confirmed ends in an asterisk.
recognize:
  header: [Fecha, Descripcion, Titular/Adicional, Monto, Cuotas Pendientes, Valor Cuota]
config:
  sign: money_out_positive
  pending_suffix: "*"
