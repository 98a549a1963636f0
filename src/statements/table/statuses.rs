//! What a status column says of each row: that the money moved, will move, or never did.

use std::collections::BTreeSet;

use super::{
    labels::PENDING,
    rows::{Plan, Rows},
};
use crate::statements::{
    Refusal, Role, Settings, Status,
    refusal::quote_all,
    words::{self, Words},
};

const MAX_LISTED: usize = 8;
const POSTED: Words = Words(
    "completed|complete|posted|cleared|reconciled|booked|settled|processed|executed|paid|approved|confirmed|success|\
     successful|succeeded|done|ok|billed|unbilled|realizada|realizado|aprobada|aprobado|procesada|procesado|pagada|pagado|\
     confirmada|confirmado|completada|completado|contabilizada|contabilizado|ejecutada|ejecutado|exitosa|exitoso|\
     acreditada|acreditado|aplicada|aplicado|liquidada|liquidado|cursada|cursado|facturada|facturado|no facturada|\
     no facturado|conciliada|conciliado|no conciliada|no conciliado|concluida|concluido|efetivada|efetivado|aprovada|\
     aprovado|pago|gebucht",
);
const AWAITED: Words = Words(
    "scheduled|on hold|authorized|processing|programada|programado|agendada|agendado|por autorizar|por firmar|\
     pendiente de firma|pendiente de autorizacion|pendiente de aprobacion|vorgemerkt",
);
/// `Cancelado` is not among them, since it also means paid.
const VOID: Words = Words(
    "declined|denied|failed|reverted|cancelled|canceled|rejected|void|voided|expired|rechazado|rechazada|anulado|anulada|\
     fallido|fallida|expirado|expirada|no realizado|no realizada|recusado|recusada",
);

/// `None` for a value that we do not know.
pub fn meaning(text: &str, settings: &Settings) -> Option<Status> {
    if text.is_empty() && settings.statuses.is_empty() {
        return Some(Status::Posted);
    }
    let folded = words::fold(text);
    let declared = settings.statuses.iter().find(|(value, _)| words::fold(value) == folded);
    declared.map(|(_, status)| *status).or(match () {
        _ if folded.is_empty() || POSTED.has(&folded) => Some(Status::Posted),
        _ if PENDING.has(&folded) || AWAITED.has(&folded) => Some(Status::Pending),
        _ => VOID.begin(&folded).then_some(Status::Skip),
    })
}

/// For a file whose balances prove nothing: where rows differ in status, each must be one that we know.
pub fn check(rows: &Rows, plan: &Plan<'_>) -> Result<(), Refusal> {
    let is_no_flag = |column: &usize| plan.columns.get(Role::Direction) != Some(*column);
    let Some(column) = plan.columns.get(Role::Status).filter(is_no_flag) else { return Ok(()) };
    let text = |row: u32| plan.grid.row(row as usize).cell(column).text;
    let all: BTreeSet<&str> = plan.body.movements(plan.grid).map(|row| row.cell(column).text).collect();
    let mut unknown: BTreeSet<&str> =
        rows.entries.iter().filter(|it| it.is_movement()).map(|it| text(it.row)).collect();
    unknown.retain(|text| meaning(text, plan.options.settings).is_none());
    // `State` and `Estado` are also parts of an address.
    let are_regions = all.iter().all(|text| matches!(text.len(), 0 | 2) && !text.contains(char::is_lowercase));
    let Some(first) = unknown.first().filter(|_| all.len() > 1 && !are_regions) else { return Ok(()) };
    let message = format!(
        "nothing shows whether the money moved in rows whose status is {}; in the feed's config, give each as `posted`, \
         `pending` or `skip`, as in `statuses: {{ {:?}: ? }}`, or set `columns.status: 0` if all rows count",
        quote_all(unknown.iter().copied().take(MAX_LISTED)),
        words::clean(first),
    );
    Err(Refusal::new("AMBIGUOUS_ROW", message))
}
