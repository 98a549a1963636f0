//! Telling that an incoming webhook is from whoever holds the secret. Pure.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Deserialize;
use subtle::ConstantTimeEq;

use crate::secrets::hmac_sha256;

/// The credential that verifies a feed's webhooks.
pub const SECRET_FIELD: &str = "webhookSecret";
const TOLERANCE_SECONDS: u64 = 300;

#[derive(Deserialize)]
#[serde(tag = "by", rename_all = "snake_case", deny_unknown_fields)]
pub enum Verification {
    /// The HMAC-SHA256 of the body, in hex or base64.
    Hmac {
        header: String,
        #[serde(default)]
        prefix: String,
    },
    /// `t=SECONDS,v1=HEX` over `SECONDS.BODY`, as Fintoc signs.
    TimestampedHmac { header: String },
    /// The secret itself: in this header, or else in the URL as `?token=`.
    Token {
        header: Option<String>,
        #[serde(default)]
        prefix: String,
    },
}

pub struct Incoming<'a> {
    pub headers: &'a reqwest::header::HeaderMap,
    pub query: &'a str,
    pub body: &'a [u8],
    /// In Unix seconds.
    pub received_at: i64,
}

/// The `t` of a timestamped signature, as it was signed.
pub fn signed_time(header: &str) -> Option<&str> {
    header.split(',').find_map(|part| part.trim().strip_prefix("t="))
}

impl Verification {
    pub fn accepts(&self, secret: &str, incoming: &Incoming<'_>) -> bool {
        !secret.is_empty() && self.compare(secret.as_bytes(), incoming).unwrap_or(false)
    }

    fn compare(&self, secret: &[u8], Incoming { headers, query, body, received_at }: &Incoming<'_>) -> Option<bool> {
        let value = |name: &str| headers.get(name)?.to_str().ok();
        let signs = |given: &str, parts: &[&[u8]]| {
            let given = hex::decode(given).or_else(|_| BASE64_STANDARD.decode(given));
            given.is_ok_and(|given| hmac_sha256(secret, parts).ct_eq(&given).into())
        };
        Some(match self {
            Self::Hmac { header, prefix } => signs(value(header)?.strip_prefix(prefix)?, &[body]),
            Self::TimestampedHmac { header } => {
                let time = signed_time(value(header)?)?;
                let mut signatures =
                    value(header)?.split(',').filter_map(|part| part.trim().strip_prefix("v1=")).take(4);
                received_at.abs_diff(time.parse().ok()?) <= TOLERANCE_SECONDS
                    && signatures.any(|given| signs(given, &[time.as_bytes(), b".", body]))
            }
            Self::Token { header: Some(header), prefix } => {
                value(header)?.strip_prefix(prefix)?.as_bytes().ct_eq(secret).into()
            }
            Self::Token { header: None, .. } => url::form_urlencoded::parse(query.as_bytes())
                .find(|(key, _)| key == "token")?
                .1
                .as_bytes()
                .ct_eq(secret)
                .into(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signature_that_fintocs_sdk_accepts_holds_for_five_minutes_and_for_its_own_body() {
        let signature = "t=1770000000,v1=8c725264ea529db7aeea20a3a5a29aa6ea0162ed6c855759eea9ebff06a78ffa";
        let headers = [("fintoc-signature".parse().unwrap(), signature.parse().unwrap())].into_iter().collect();
        let signed = br#"{"id":"evt_demo1","type":"account.refresh_intent.succeeded"}"#;
        let accepts = |body: &[u8], late: i64| {
            let incoming = Incoming { headers: &headers, query: "", body, received_at: 1_770_000_000 + late };
            Verification::TimestampedHmac { header: "Fintoc-Signature".into() }.accepts("whsec_demo_secret", &incoming)
        };
        assert_eq!(
            [accepts(signed, 300), accepts(signed, 301), accepts(signed, -301), accepts(b"{}", 0)],
            [true, false, false, false]
        );
    }
}
