//! What banks call their columns: Spanish, Portuguese and English in depth, and the essentials of German, French and Italian.

use crate::statements::{
    AccountKind, Role, amounts,
    words::{self, Words},
};

const MAX_NAME_BYTES: usize = 120;
/// The rank of a value date, which is the date only for want of any other.
pub const VALUE_DATE: usize = 300;
/// The rank of a figure that is not the movement's own, such as the amount in the currency of the purchase.
pub const NOT_ITS_OWN: usize = 20;
/// The rank of a net amount beside a column of tax, which gives way to any total.
const BEFORE_TAX: usize = 10;

pub const DEBIT: Words = Words(
    "cargo|cargos|debito|debitos|debit|debits|egreso|egresos|giro|giros|retiro|retiros|withdrawal|withdrawals|\
     money out|paid out|outflow|debe|salida|salidas|saida|saidas|gasto|gastos|charges|spent|soll|addebiti|out",
);
pub const CREDIT: Words = Words(
    "abono|abonos|credito|creditos|credit|credits|ingreso|ingresos|deposito|depositos|deposit|deposits|money in|\
     paid in|inflow|haber|entrada|entradas|received|haben|accrediti",
);
pub const BALANCE: Words = Words("saldo|saldos|balance|bal|kontostand|solde|anfangssaldo|endsaldo|schlusssaldo");
const AMOUNT: Words = Words("monto|importe|amount|valor|value|amt|quantia|montante|betrag|montant|importo");
const NET: Words = Words("net|neto|liquido");
const FEE: Words = Words("fee|fees|comision|comisiones|commission|tarifa|tarifas");
const TAX: Words = Words("iva|tax|vat|impuesto");
const WEAK_AMOUNT: Words = Words("net|neto|liquido|cantidad|total|suma|gross");
/// Figures that are not the movement's own.
const OTHER_FIGURE: Words = Words(
    "original|orig|origen|local|foreign|extranjera|fremdwahrung|divisa|fx|propina|tip|facturado|minimo|minimum|cupo|limite|limit|linea|\
     tarjeta|card|iva|tax|impuesto|fee|comision|tasa|rate|inicial|initial|opening|anterior|promedio|insoluto",
);
const DATE: Words = Words("fecha|date|data|datum|transactiondate|fec|fch|f|dt|created|timestamp|datetime|dia|day");
const POST_DATE: Words = Words(
    "contable|contabil|contabilizacion|proceso|posted|posting|post|postdate|booking|completed|cleared|clearing|\
     liquidacion|settlement|buchungstag|buchungsdatum",
);
const TRANSACTION: Words =
    Words("transaccion|transaction|trans|operacion|operacao|compra|purchase|movimiento|transacao|started");
const OTHER_DATE: Words = Words(
    "vencimiento|vencimento|due|facturacion|desde|hasta|emision|consulta|inicio|final|corte|statement|export|exported",
);
const DESCRIPTION: Words = Words(
    "descripcion|description|descricao|glosa|detalle|detalles|historico|details|narrative|narration|concepto|desc|\
     particulars|lancamento|lancamentos|title|titulo|verwendungszweck|buchungstext|libelle|descrizione|\
     memo|movimiento|movimientos|motivo|transaction type|transaccion|transaction|operacion|\
     observaciones|comentario|comentarios|notes",
);
const COUNTERPARTY: Words = Words(
    "contraparte|counterparty|counter party|comercio|merchant|payee|beneficiario|beneficiary|destinatario|favorecido|\
     estabelecimento|establecimiento|empfanger",
);
const REFERENCE: Words =
    Words("referencia|reference|ref|documento|documentos|docto|dcto|doc|nrodoc|comprobante|folio|checknum");
const NUMBER: Words = Words("n|no|nro|num|numero|number|nr|cod|codigo|code");
const NUMBERED: Words = Words("operacion|transaccion|transaction|movimiento|cheque|check");
const INSTALMENT: Words = Words("cuota|cuotas|parcela|parcelas|instalment|instalments|installment|installments");
const ACCOUNT: Words = Words("cuenta|cta|account|conta|iban");
const ACCOUNT_KIND: Words = Words("de|da|corriente|corrente|vista|ahorro|ahorros|checking");
const NAMES: [(Role, Words); 4] = [
    (Role::Direction, Words("d c|c d|c a|d h|dc|dr cr|cr dr|signo|sign|naturaleza|natureza|direction|in out")),
    (Role::SourceId, Words("id|identificador|fitid|uuid|source id|sourceid|transaction id|id transaccion")),
    (Role::Status, Words("estado|status|state|situacao|situacion")),
    (Role::Currency, Words("moneda|currency|divisa|moeda|ccy|wahrung")),
];

/// What each name of a header suggests, in the light of the others.
pub fn roles_of(names: &[String], kind: AccountKind) -> Vec<Option<(Role, usize)>> {
    let folded: Vec<String> = names.iter().map(|name| words::fold(name)).collect();
    let is_among_them = |words: Words| folded.iter().any(|name| words.occur_in(name));
    let net_rank = is_among_them(FEE).then_some(0).or(is_among_them(TAX).then_some(BEFORE_TAX));
    let suggest = |(name, folded): (&String, &String)| match role_of(name, kind)? {
        (Role::Amount, rank) if NET.occur_in(folded) => Some((Role::Amount, net_rank.unwrap_or(rank))),
        (Role::Fee, _) if name.contains('%') => None,
        found => Some(found),
    };
    names.iter().zip(&folded).map(suggest).collect()
}

/// `Monto operación (CLP)` says no more than "amount". `Monto cashback` may be any.
pub fn is_plain_amount(name: &str) -> bool {
    let is_filler =
        |word| Words("de|del|da|do|en|em|in|la|of|pesos|r|us").has(word) || amounts::currency_named(word).is_some();
    words::fold(name)
        .split(' ')
        .all(|word| [AMOUNT, WEAK_AMOUNT, TRANSACTION].iter().any(|set| set.has(word)) || is_filler(word))
}

pub fn names_another_figure(name: &str) -> bool {
    OTHER_FIGURE.occur_in(&words::fold(name))
}

/// The SII's registers of purchases, sales and fees list documents, not movements.
pub fn is_a_tax_register(names: &[String]) -> bool {
    let has = |words: Words| names.iter().any(|name| words.has(&words::fold(name)));
    let is_of_documents = has(Words("folio|tipo doc|tipo documento|rut proveedor|rut cliente|rut receptor"));
    is_of_documents && has(Words("monto neto")) && has(Words("monto exento|monto iva|monto iva recuperable"))
        || has(Words("brutos")) && has(Words("retenido")) && has(Words("pagado"))
}

/// The role that a column's name suggests, and a rank among columns that suggest the same: the lowest wins.
/// Ranks never depend on position, so that reordering the columns changes nothing.
pub fn role_of(name: &str, kind: AccountKind) -> Option<(Role, usize)> {
    if name.len() > MAX_NAME_BYTES {
        return None;
    }
    let name = words::fold(name);
    let says = |words: Words| words.occur_in(&name);
    if let Some((role, _)) = NAMES.iter().find(|(_, names)| names.has(&name)) {
        return Some((*role, 0));
    }
    if names_an_account(&name) {
        return Some((Role::Account, 0));
    }
    if says(BALANCE) || name.ends_with("balance") {
        return (!says(OTHER_FIGURE)).then(|| (Role::Balance, says(Words("disponible|available|disponivel")).into()));
    }
    if let Some(rank) = DATE.rank_in(&name).or(says(POST_DATE).then_some(0).filter(|_| !name.contains(' '))) {
        return match () {
            _ if says(OTHER_DATE) => None,
            _ if says(POST_DATE) => Some((Role::PostDate, rank)),
            _ if says(Words("valor|value|valuta")) => Some((Role::Date, VALUE_DATE)),
            _ if says(TRANSACTION) => Some((Role::Date, rank)),
            _ => Some((Role::Date, if name.contains(' ') { 200 } else { 100 } + rank)),
        };
    }
    if says(INSTALMENT) {
        let is_left = says(Words("pendientes|restantes|remaining"));
        let role = if is_left { Role::InstalmentsLeft } else { Role::Instalment };
        return Some((if says(AMOUNT) { Role::InstalmentAmount } else { role }, 0));
    }
    if says(NUMBER) && says(NUMBERED) {
        return Some((Role::Reference, 100 + NUMBERED.rank_in(&name)?));
    }
    money_role(&name, kind).or_else(|| text_role(&name))
}

/// What the name of a table's date column says of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateHeading {
    Posting,
    Purchase,
    Neither,
}

impl DateHeading {
    pub fn of(name: &str) -> Self {
        let name = words::fold(name);
        match (POST_DATE.occur_in(&name), TRANSACTION.occur_in(&name)) {
            (true, _) => Self::Posting,
            (_, true) => Self::Purchase,
            _ => Self::Neither,
        }
    }
}

fn money_role(name: &str, kind: AccountKind) -> Option<(Role, usize)> {
    let says = |words: Words| words.occur_in(name);
    if Words("descripcion|description|detalle|glosa").begin(name) {
        return None;
    }
    let rank = if says(OTHER_FIGURE) { NOT_ITS_OWN } else { 1 };
    let payments = if kind == AccountKind::Card { Role::Credit } else { Role::Debit };
    match (says(DEBIT), says(CREDIT) || name == "in") {
        (true, true) => Some((Role::Direction, 0)),
        (true, _) | (_, true) if says(OTHER_FIGURE) && !says(AMOUNT) => None,
        (true, _) => Some((Role::Debit, rank)),
        (_, true) => Some((Role::Credit, rank)),
        _ if Words("pagos|payments|pagamentos").begin(name) => Some((payments, 2)),
        _ if Words("compras|purchases|cheques").begin(name) => Some((Role::Debit, 2)),
        _ if says(FEE) && !says(NET) && !says(Words("tasa|rate|iva|tipo|type")) => Some((Role::Fee, 0)),
        _ if says(AMOUNT) && says(NET) => Some((Role::Amount, 0)),
        _ if says(AMOUNT) => Some((Role::Amount, rank + usize::from(says(WEAK_AMOUNT)))),
        _ => WEAK_AMOUNT.rank_in(name).map(|position| (Role::Amount, 5 + position)),
    }
}

fn text_role(name: &str) -> Option<(Role, usize)> {
    let is_kind_of = Words("tipo|grupo|lugar|hora|time").begin(name) || NUMBER.begin(name) && name.contains(' ');
    let ranked = |role, words: Words| Some((role, 2 * words.rank_in(name)? + usize::from(!words.has(name))));
    let description = ranked(Role::Description, DESCRIPTION).filter(|_| !is_kind_of);
    let leads = Words("descripcion|description|descricao|glosa|detalle|concepto|details").occur_in(name);
    description
        .filter(|_| leads)
        .or_else(|| ranked(Role::Reference, REFERENCE).filter(|_| !Words("tipo|type").occur_in(name)))
        .or_else(|| ranked(Role::Counterparty, COUNTERPARTY).filter(|_| !ACCOUNT.occur_in(name)))
        .or(description)
        .or((name == "numero").then_some((Role::Reference, 200)))
}

/// `N° Cuenta Corriente`, and not `Cuenta destino`.
pub fn names_an_account(folded: &str) -> bool {
    ACCOUNT.occur_in(folded)
        && folded.split(' ').all(|word| ACCOUNT.has(word) || NUMBER.has(word) || ACCOUNT_KIND.has(word))
}

#[cfg(test)]
mod tests {
    use super::{Role::*, *};

    #[test]
    fn names_suggest_roles() {
        for (name, role) in [
            ("Fecha Transacción", Some(Date)),
            ("FECHA CONTABLE", Some(PostDate)),
            ("Fecha de vencimiento", None),
            ("Monto cargo ($)", Some(Debit)),
            ("Depósitos / Abonos", Some(Credit)),
            ("CARGO/ABONO", Some(Direction)),
            ("TRANSACTION_NET_AMOUNT", Some(Amount)),
            ("Valor Cuota", Some(InstalmentAmount)),
            ("Saldo diario", Some(Balance)),
            ("Descripción operación o cobro", Some(Description)),
            ("Lugar de operación", None),
            ("N° Operación", Some(Reference)),
            ("numero", Some(Reference)),
            ("Comercio", Some(Counterparty)),
            ("N° Cuenta Corriente", Some(Account)),
            ("Tarjeta de crédito", None),
        ] {
            assert_eq!(role_of(name, AccountKind::Account).map(|(role, _)| role), role, "{name}");
        }
    }
}
