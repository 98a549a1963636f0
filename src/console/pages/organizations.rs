use super::prelude::*;
use crate::console::visit::ALL;

pub fn routes() -> Routes {
    Routes::new().route("/organizations", get(list))
}

async fn list(v: Visit) -> ApiResult {
    let then = v.query.get("then").filter(|section| section.bytes().all(|byte| byte.is_ascii_lowercase()));
    let request = PageRequest { cursor: v.paging().cursor, ..PageRequest::first() };
    let page = operations::organizations::reachable(&v.actor, &request).await?;
    let content = html! {
        @if then.is_some() {
            p { (v.t("That page is about one organization. Choose it:", "Esa página es de una sola organización. Elígela:")) }
        } @else if v.actor.person().role.spans_organizations() {
            p { a.button href=(url_in(ALL, "")) { (v.t("See all together", "Ver todas juntas")) } }
        }
        @let advice = v.t("There is none yet. Declare one in pipelines.yaml.", "Aún no hay ninguna. Declara una en pipelines.yaml.");
        (ui::listing(&v, &page, v.t("Name|Time zone|Since|", "Nombre|Zona horaria|Desde|"), advice, |one| html! {
            td { a href=(url_in(&one.name, then.unwrap_or_default())) { (one.name) } }
            td { (one.timezone.0) }
            td { (v.moment(one.created_at)) }
            td { @if one.suspended_at.is_some() { (ui::badge(&v, "suspended")) } }
        }))
    };
    v.page(v.t("Organizations", "Organizaciones"), content)
}
