//! What surrounds every page, and the assets that it loads.

use std::sync::LazyLock;

use axum::{
    http::{StatusCode, header},
    response::{Html, IntoResponse, Response},
};
use maud::{DOCTYPE, Markup, html};
use sha2::{Digest, Sha256};

use super::{locale::Locale, ui, visit::Visit};
use crate::api::{error::ProblemDocument, params::Path};

const ASSETS: [(&str, &str, &str); 3] = [
    ("console.css", "text/css; charset=utf-8", include_str!("assets/console.css")),
    ("console.js", "text/javascript; charset=utf-8", include_str!("assets/console.js")),
    ("icon.svg", "image/svg+xml", include_str!("assets/icon.svg")),
];

/// Each section, with the first segment of every page that belongs to it.
const SECTIONS: [(&[&str], &str, &str); 9] = [
    (&[""], "Overview", "Resumen"),
    (&["feeds", "imports"], "Feeds", "Fuentes"),
    (&["accounts", "entries", "spending", "reviews", "reconciliation", "rules"], "Books", "Libros"),
    (&["anomalies", "patterns"], "Analysis", "Análisis"),
    (&["tasks"], "My tasks", "Mis tareas"),
    (&["instances", "definitions", "destinations"], "Processes", "Procesos"),
    (&["jobs", "runs", "schedules", "kinds"], "Jobs", "Trabajos"),
    (&["webhooks"], "Webhooks", "Webhooks"),
    (&["audit"], "Audit log", "Auditoría"),
];
const TABS: [(&str, &str, &str); 15] = [
    ("accounts", "Accounts", "Cuentas"),
    ("entries", "Entries", "Asientos"),
    ("spending", "Spending", "Gastos"),
    ("reviews", "To review", "Por revisar"),
    ("reconciliation", "Reconciliation", "Conciliación"),
    ("rules", "Rules", "Reglas"),
    ("anomalies", "Anomalies", "Anomalías"),
    ("patterns", "Recurring payments", "Pagos recurrentes"),
    ("instances", "Instances", "Casos"),
    ("definitions", "Definitions", "Definiciones"),
    ("destinations", "Destinations", "Destinos"),
    ("jobs", "Jobs", "Trabajos"),
    ("runs", "Runs", "Ejecuciones"),
    ("schedules", "Schedules", "Horarios"),
    ("kinds", "Queues", "Colas"),
];

pub async fn asset(Path(name): Path<String>) -> Response {
    match ASSETS.iter().find(|(known, ..)| *known == name) {
        Some(&(_, content_type, text)) => {
            ([(header::CONTENT_TYPE, content_type), (header::CACHE_CONTROL, "max-age=31536000, immutable")], text)
                .into_response()
        }
        None => StatusCode::NOT_FOUND.into_response(),
    }
}

/// It changes with the assets, so browsers may keep them for ever.
fn asset_url(name: &str) -> String {
    static VERSION: LazyLock<String> =
        LazyLock::new(|| hex::encode(&Sha256::digest(ASSETS.map(|(.., text)| text).concat())[..6]));
    format!("/assets/{name}?{}", *VERSION)
}

fn document(locale: Locale, title: &str, body: Markup) -> Html<String> {
    let document = html! {
        (DOCTYPE)
        html lang=(locale.t("en", "es")) {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta name="color-scheme" content="light dark";
                title { (title) " · Habilitalo" }
                link rel="icon" href=(asset_url("icon.svg"));
                link rel="stylesheet" href=(asset_url("console.css"));
                script src=(asset_url("console.js")) defer {}
            }
            body { (body) }
        }
    };
    Html(document.into_string())
}

fn brand() -> Markup {
    html! { a.brand href="/console" { img src=(asset_url("icon.svg")) alt="" width="24" height="24"; "Habilitalo" } }
}

pub fn page(v: &Visit, title: &str, content: Markup) -> Html<String> {
    let here = v.section.split('/').next().unwrap_or_default();
    let person = v.actor.person();
    let siblings = SECTIONS.iter().map(|(paths, ..)| *paths).find(|paths| paths.contains(&here)).unwrap_or_default();
    let tabs: Vec<_> = TABS.iter().filter(|(path, ..)| siblings.contains(path)).collect();
    let organization =
        v.organization.as_ref().map_or(v.t("All organizations", "Todas las organizaciones"), |one| &one.name);
    let body = html! {
        a.skip href="#main" { (v.t("Skip to the content", "Saltar al contenido")) }
        header.side {
            (brand())
            @if person.role.spans_organizations() {
                a.organization href=(v.url("organizations")) title=(v.t("Switch organization", "Cambiar de organización")) { (organization) " ▾" }
            } @else {
                span.organization { (organization) }
            }
            nav aria-label=(v.t("Sections", "Secciones")) {
                @for (paths, english, spanish) in SECTIONS {
                    a href=(v.url(paths[0])) aria-current=[paths.contains(&here).then_some("page")] { (v.t(english, spanish)) }
                }
            }
            div.person {
                span { (person.user) " " small { (v.locale.word(person.role)) } }
                (ui::form(v, v.url("sign-out"), html! { button.plain { (v.t("Sign out", "Salir")) } }))
            }
        }
        main #main tabindex="-1" {
            @if !tabs.is_empty() {
                nav.tabs aria-label=(v.t("Pages", "Páginas")) {
                    @for (path, english, spanish) in tabs {
                        a href=(v.url(path)) aria-current=[(*path == here).then_some("page")] { (v.t(english, spanish)) }
                    }
                }
            }
            @if let Some(notice) = &v.notice { p.notice.good role="status" { (notice) } }
            h1 { (title) }
            div #content { (content) }
        }
    };
    document(v.locale, title, body)
}

pub fn sign_in(locale: Locale, next: &str, was_refused: bool) -> Html<String> {
    let title = locale.t("Sign in", "Entrar");
    let body = html! {
        main.alone {
            (brand())
            h1 { (title) }
            @if was_refused { p.notice.bad role="alert" { (locale.t("That key is unknown or revoked.", "Esa clave no existe o fue revocada.")) } }
            form.stack method="post" action="/console" {
                input type="hidden" name="next" value=(next);
                label { (locale.t("Your key", "Tu clave")) input type="password" name="key" required autofocus autocomplete="current-password" placeholder="hab_…"; }
                button.primary { (title) }
            }
            p.muted { (locale.t("No key yet? Whoever runs the server makes one:", "¿Aún sin clave? Quien opera el servidor la crea:")) }
            pre { "habilitalo keys create --user NAME --role admin" }
        }
    };
    document(locale, title, body)
}

pub fn problem(locale: Locale, visit: Option<&Visit>, problem: &ProblemDocument) -> Html<String> {
    let (title, back) = (locale.gist(problem.code), visit.map_or("/console", |visit| &visit.came_from));
    let content = html! {
        @if problem.findings.is_empty() {
            p.notice.bad role="alert" lang="en" { (problem.detail) " " code { (problem.code) } }
        } @else {
            (ui::table(locale.t(">Line|Element|Finding", ">Línea|Elemento|Hallazgo"), html! {
                @for finding in &problem.findings {
                    tr { td.number { (finding.line) } td { code { (finding.element) } } td lang="en" { (finding.message) } }
                }
            }))
        }
        p { a.button href=(back) data-back { (locale.t("Go back", "Volver")) } }
    };
    match visit {
        Some(visit) => page(visit, title, content),
        None => document(locale, title, html! { main.alone { (brand()) h1 { (title) } (content) } }),
    }
}
