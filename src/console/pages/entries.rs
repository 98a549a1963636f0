use super::prelude::*;
use crate::{
    declarations::Fault,
    feeds::{categories::Categorization, movements::MovementView},
    ledger::{
        accounts::{Account, Class},
        entries::{Entry, EntryFilter, Side, Status},
    },
    operations::{
        categories,
        entries::{self, Provenance},
        ledger,
    },
    statements::parse_amount,
};

pub fn routes() -> Routes {
    Routes::new()
        .route("/entries", get(search))
        .route("/entries/{id}", get(show))
        .route("/movements/{id}", get(of_movement).post(categorize))
}

pub fn link(v: &Visit, entry: Uuid, description: &str) -> Markup {
    html! { a href=(v.url(format!("entries/{entry}"))) { (description) @if description.is_empty() { (v.t("(no description)", "(sin descripción)")) } } }
}

fn account_list(accounts: impl Iterator<Item = Account>) -> Markup {
    html! { datalist #accounts { @for account in accounts { option value=(account.name) {} } } }
}

fn row(v: &Visit, entry: &Entry) -> Markup {
    let on = |side| entry.lines.iter().filter(move |line| line.entry_type == side);
    html! {
        tr {
            td.number.muted { (ui::text(entry.entry_number)) }
            td { (v.date(entry.transaction_date)) }
            td.text { (link(v, entry.id, &entry.description)) @if entry.status == Status::Voided { " " (ui::badge(v, entry.status)) } }
            @for side in [Side::Credit, Side::Debit] { td.muted { @for line in on(side).take(3) { div { (line.account_name) } } } }
            td.number { @for line in on(Side::Debit).take(3) { div { (ui::money(v, line.amount, line.currency)) } } }
        }
    }
}

async fn search(v: Visit) -> ApiResult {
    let query = &v.query;
    let amount = query
        .get("amount")
        .map(|text| parse_amount(text, v.locale.decimal_mark).ok_or(Fault::at("amount", "is not a number")));
    let filter = EntryFilter {
        account: query.owned("account"),
        from: query.optional("from")?,
        to: query.optional("to")?,
        text: query.owned("text"),
        amount: amount.transpose()?,
        status: None,
    };
    let page = entries::search(v.in_one()?, &filter, &v.paging()).await?;
    let wanted = first_page().limit.unwrap_or_default() as usize;
    let content = html! {
        (ui::filters(&v, html! {
            (ui::input_filter(&v, v.t("Text", "Texto"), "text", "search"))
            label { (v.t("Account", "Cuenta")) input name="account" list="accounts" value=[query.get("account")]; }
            label { (v.t("Amount", "Monto")) input name="amount" inputmode="decimal" size="10" value=[query.get("amount")]; }
            (ui::input_filter(&v, v.t("From", "Desde"), "from", "date"))
            (ui::input_filter(&v, v.t("To", "Hasta"), "to", "date"))
        }))
        (account_list(ledger::accounts(&v.actor).await?.into_iter()))
        div #found {
            (ui::table(v.t(">No.|Date|Description|From|To|>Amount", ">N.º|Fecha|Descripción|Desde|Hacia|>Monto"), html! { @for entry in &page.items { (row(&v, entry)) } }))
        }
        div #further {
            @if page.next_cursor.is_some() && page.items.len() < wanted {
                p.muted role="status" data-search-on=(wanted) { (v.t("Older entries are still to be searched.", "Quedan asientos más antiguos por buscar.")) }
            } @else if page.items.is_empty() {
                (ui::empty(html! { @if query.pairs().is_empty() { (super::accounts::import_first(&v)) } @else { (v.t("No entry matches. Try fewer conditions.", "Ningún asiento coincide. Prueba con menos condiciones.")) } }))
            }
            (ui::pager(&v, &page))
        }
    };
    v.page(v.t("Entries", "Asientos"), content)
}

/// The longest stretch with no digits, since dates and folios differ from one payment to the next.
fn steady_part(description: &str) -> &str {
    let stretches = description
        .split(|c: char| c.is_ascii_digit())
        .map(|stretch| stretch.trim_matches(|c: char| !c.is_alphabetic()));
    stretches.max_by_key(|stretch| stretch.len()).unwrap_or_default()
}

fn category_form(v: &Visit, movement: &MovementView) -> Markup {
    ui::action(
        v,
        Action::Categorize,
        v.url(format!("movements/{}", movement.id)),
        html! {
            (ui::seen(&movement.category))
            div.stack {
                label { (v.t("Category. Empty gives it back to the rules", "Categoría. Vacía, vuelve a las reglas")) input name="account" list="accounts" placeholder="expenses:groceries" value=(movement.category); }
                @if v.may(Action::AddRule) {
                    label.check { input type="checkbox" name="rule"; (v.t("Also make a rule, for descriptions that contain:", "Crear también una regla, para las descripciones que contengan:")) }
                    input name="contains" aria-label=(v.t("The rule's text", "Texto de la regla")) value=(steady_part(&movement.description));
                }
                button.primary { (v.t("Recategorize", "Recategorizar")) }
            }
        },
    )
}

async fn show(v: Visit, Path(Id { id }): Path<Id>) -> ApiResult {
    let entry = entries::get(v.in_one()?, id.into()).await?;
    let Provenance { movement, rows: sources } = entries::provenance(&v.actor, &entry).await?;
    let categories =
        ledger::accounts(&v.actor).await?.into_iter().filter(|one| matches!(one.class, Class::Income | Class::Expense));
    let content = html! {
        (ui::facts([
            (v.t("Description", "Descripción"), html! { (entry.description) }),
            (v.t("State", "Estado"), ui::badge(&v, entry.status)),
            (v.t("Date", "Fecha"), v.date(entry.transaction_date)),
            (v.t("Posting date", "Fecha contable"), v.date(entry.post_date)),
            (v.t("Counterparty", "Contraparte"), ui::text(entry.counterparty.as_ref())),
            (v.t("Origin", "Origen"), html! { code { (entry.source_type) } " " (ui::text(entry.created_by.as_ref())) }),
            (v.t("Voided", "Anulado"), html! { @if let Some(void) = &entry.void { (v.moment(void.voided_at)) ": " (void.reason) } }),
        ]))
        (ui::table(v.t("Account|>Debit|>Credit", "Cuenta|>Debe|>Haber"), html! {
            @for line in &entry.lines {
                tr {
                    td { a href=(v.url(format!("accounts/{}", line.account_id))) { (line.account_name) } }
                    @for side in [Side::Debit, Side::Credit] { td.number { @if line.entry_type == side { (ui::money(&v, line.amount, line.currency)) } } }
                }
            }
        }))
        @if let Some(movement) = &movement {
            h2 { (v.t("Category now: ", "Categoría actual: ")) (movement.category) " " @if let Some(source) = movement.category_source { (ui::badge(&v, source)) } }
            (category_form(&v, movement))
            (account_list(categories))
        }
        @if !sources.is_empty() { h2 { (v.t("Where it came from", "De dónde vino")) } }
        @for (import, row) in &sources {
            p { a href=(v.url(format!("imports/{}", import.import_id))) { (import.name) } (say!(v, ", line {} ", ", línea {} ", row.line)) (ui::badge(&v, row.status)) }
            (super::imports::raw(import, row))
        }
    };
    v.page(
        &say!(v, "Entry {}", "Asiento {}", entry.entry_number.map(|number| number.to_string()).unwrap_or_default()),
        content,
    )
}

async fn of_movement(v: Visit, Path(Id { id }): Path<Id>) -> ApiResult {
    let movement = categories::movement(v.in_one()?, id).await?;
    v.lead_to(&v.url(format!("entries/{}", movement.journal_entry_id)), "")
}

async fn categorize(v: Visit, Path(Id { id }): Path<Id>, Form(form): Form) -> ApiResult {
    let wanted = Categorization { account: form.optional("account")?, counterparty: None };
    let rule_text = form.get("rule").map(|_| form.required::<String>("contains")).transpose()?;
    categories::categorize(&v.sender(&form), id, wanted, rule_text.as_deref()).await?;
    match rule_text.is_some() {
        true => v.lead_to(
            &v.url("rules"),
            v.t(
                "Recategorized. The rule applies to new movements; apply it to the past below.",
                "Recategorizado. La regla rige para los movimientos nuevos; abajo puedes aplicarla al pasado.",
            ),
        ),
        false => v.back(v.t("Recategorized.", "Recategorizado.")),
    }
}
