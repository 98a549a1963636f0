/// <reference path="../habilitalo.d.ts" />

/** @type {habilitalo.Transform} A paid payment is money in, and its fee is money out. */
export default function transform(payment) {
  if (payment.status === "annulled") {
    return [payment.id, `${payment.id}:fee`].map((id) => ({ type: "bank.movement.voided", id, payload: {} }));
  }
  if (payment.status !== "paid") return null;
  const transactionDate = habilitalo.localDate(payment.paid_at, "America/Santiago");
  const { currency, customer } = payment;
  const movement = (id, units, description) => ({
    type: "bank.movement.created",
    id,
    payload: { transactionDate, amount: habilitalo.fromMinorUnits(units, currency), currency, description, counterparty: customer },
  });
  const paid = movement(payment.id, payment.amount, `Payment ${payment.id}`);
  return payment.fee ? [paid, movement(`${payment.id}:fee`, -payment.fee, `Fee for ${payment.id}`)] : paid;
}
