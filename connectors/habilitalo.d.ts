/** The types of a connector's transform.js. */
declare namespace habilitalo {
  /** An exact decimal in major units, such as "-45000" or "12.50". Never do sums on it as a number. */
  type Amount = string;
  /** Such as "2026-03-31". */
  type IsoDate = string;

  interface Context {
    /** The organization's name. */
    tenantId: string;
    /** The feed's name. */
    feedId: string;
    traceId: string;
    config: Record<string, unknown>;
    currency: string | null;
  }

  interface Movement {
    transactionDate: IsoDate;
    postDate?: IsoDate | null;
    /** Money out is negative. */
    amount: Amount;
    /** Must be the feed's. */
    currency?: string;
    description: string;
    counterparty?: string | null;
    reference?: string | null;
    /** By default the event's `id`. */
    sourceId?: string;
  }

  /** `id` tells a repeat from a new event, so it must be the same each time that the record comes. */
  type Event =
    | { type: "bank.movement.created"; id?: string | number; payload: Movement }
    | { type: string; id?: string | number; payload: Record<string, unknown> };

  /** A number of more than 15 digits arrives in `raw` as a string. */
  type Transform = (raw: any, context: Context) => Event | Event[] | null | undefined;

  /** Reads an amount as people write it: `amount("$ 1.234,50", ",")` is "1234.50". Each helper throws if it cannot read. */
  function amount(text: string | number, decimalMark?: "." | ","): Amount;
  /** `fromMinorUnits(1999, "USD")` is "19.99", and in CLP "1999". */
  function fromMinorUnits(units: string | number, currency: string): Amount;
  function negate(amount: Amount): Amount;
  function sum(...amounts: Amount[]): Amount;
  /** `date("31/03/2026", "%d/%m/%Y")`, with the codes of strftime. */
  function date(text: string, format: string): IsoDate;
  /** The date in a time zone, such as "America/Santiago", of an RFC 3339 timestamp or of Unix seconds. */
  function localDate(moment: string | number, timeZone: string): IsoDate;
}
