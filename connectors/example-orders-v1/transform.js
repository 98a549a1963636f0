/// <reference path="../habilitalo.d.ts" />

/** @type {habilitalo.Transform} */
export default function transform({ id, event, order }) {
  if (event !== "order.shipped") return null;
  const units = order.items.reduce((total, item) => total + item.quantity, 0);
  return { type: "commerce.order.shipped", id, payload: { order: order.number, carrier: order.carrier, units } };
}
