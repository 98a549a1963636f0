//! Someone who is signed in to the console, without a browser.

use regex::Regex;

use super::{
    http::{Answer, Client, Server},
    text,
};

pub struct Visitor {
    pub client: Client,
}

impl Visitor {
    pub async fn sign_in(server: &Server, key: &str) -> Self {
        let answer = server.anonymous().send("POST", "/console", format!("key={key}")).await;
        let cookie = answer.headers["set-cookie"].to_str().unwrap();
        assert!(cookie.contains("; HttpOnly; SameSite=Lax") && !cookie.contains(key), "{cookie}");
        Self { client: server.anonymous().with("cookie", cookie.split(';').next().unwrap()) }
    }

    pub async fn get(&self, path: &str) -> Answer {
        self.client.send("GET", path, "").await
    }

    pub async fn token(&self, organization: &str) -> String {
        found(r#"name="csrf" value="(\w+)""#, &text(&self.get(&format!("/console/{organization}")).await.body))
            .remove(0)
    }

    /// The first form of that page which has this text, as it is now.
    pub async fn form(&self, page: &str, having: &str) -> Form {
        let html = text(&self.get(page).await.body);
        let forms = found(r#"(?s)(<form[^>]* method="post".*?</form>)"#, &html);
        let form = forms.iter().find(|form| form.contains(having)).unwrap_or_else(|| panic!("no {having} in {html}"));
        let inputs = Regex::new(r#"<input type="(?:hidden|checkbox)" name="([^"]+)" value="([^"]*)""#).unwrap();
        let mut fields = url::form_urlencoded::Serializer::new(String::new());
        fields.extend_pairs(inputs.captures_iter(form).map(|input| (input[1].to_owned(), input[2].to_owned())));
        Form {
            client: self.client.clone(),
            action: found(r#"action="([^"]+)""#, form).remove(0),
            fields: fields.finish(),
        }
    }
}

/// With every box ticked.
pub struct Form {
    client: Client,
    action: String,
    fields: String,
}

impl Form {
    /// `more` has the button's name and value, and what is typed in.
    pub async fn send(&self, more: &str) -> Answer {
        self.client.send("POST", &self.action, format!("{}&{more}", self.fields)).await
    }
}

pub fn found(pattern: &str, html: &str) -> Vec<String> {
    Regex::new(pattern).unwrap().captures_iter(html).map(|found| found[1].replace("&amp;", "&")).collect()
}
