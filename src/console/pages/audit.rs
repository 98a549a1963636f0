use super::prelude::*;
use crate::access::audit::{AuditFilter, AuditRecord};

pub fn routes() -> Routes {
    Routes::new().route("/audit", get(list))
}

fn details(record: &AuditRecord) -> Markup {
    html! {
        @for (name, value) in record.details.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
            small { (name) } " " code { (ui::excerpt(&value.as_str().map_or_else(|| value.to_string(), str::to_owned))) } " "
        }
    }
}

async fn list(v: Visit) -> ApiResult {
    let filter = AuditFilter {
        user: v.query.owned("user"),
        action: v.query.owned("action"),
        target: v.query.owned("target"),
        since: v.query.optional("since")?,
        until: v.query.optional("until")?,
    };
    let page = operations::audit::list(&v.actor, &filter, &v.paging()).await?;
    let only = |name: &str, value: &str| v.url(format!("audit{}", Fields::default().with(name, Some(value))));
    let columns = v.t("When|Who|Action|On|Details", "Cuándo|Quién|Acción|Sobre|Detalles");
    let advice = v.t(
        "Nothing matches. Each change that a person or a key makes appears here.",
        "Nada coincide. Aquí aparece cada cambio que hace una persona o una clave.",
    );
    let content = html! {
        (ui::filters(&v, html! {
            (ui::input_filter(&v, v.t("User", "Usuario"), "user", "search"))
            (ui::input_filter(&v, v.t("Action", "Acción"), "action", "search"))
            (ui::input_filter(&v, v.t("On", "Sobre"), "target", "search"))
            (ui::input_filter(&v, v.t("From (UTC)", "Desde (UTC)"), "since", "date"))
            (ui::input_filter(&v, v.t("Before (UTC)", "Antes de (UTC)"), "until", "date"))
        }))
        (ui::listing(&v, &page, columns, advice, |record| html! {
            td.tight { (v.moment(record.at)) }
            td.tight {
                @if let Some(user) = &record.user { a href=(only("user", user)) { (user) } " " }
                small { (v.locale.word(record.door)) }
            }
            td.tight {
                a href=(only("action", &record.action)) { (record.action) }
                @if let Some(organization) = &record.organization { (ui::owner(&v, organization)) }
            }
            td {
                @if let Some(target) = &record.target {
                    a href=(only("target", target)) { (target.parse().map_or_else(|_| target.clone(), ui::short)) }
                }
            }
            td.text { (details(record)) }
        }))
    };
    v.page(v.t("Audit log", "Auditoría"), content)
}
