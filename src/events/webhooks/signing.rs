//! The protocol's signature, and that of Standard Webhooks. Pure.

use base64::{
    Engine,
    engine::general_purpose::{STANDARD, STANDARD_NO_PAD},
};

use crate::secrets::{Secret, hmac_sha256, random_bytes};

const PREFIX: &str = "whsec_";
const MAX_SECRET_BYTES: usize = 512;

pub struct Signer {
    pub secret: Secret,
    standard_key: Vec<u8>,
}

pub fn generate_secret() -> anyhow::Result<Secret> {
    Ok(Secret(format!("{PREFIX}{}", STANDARD.encode(random_bytes::<32>()?))))
}

impl Signer {
    pub fn new(secret: Secret) -> Result<Self, String> {
        let standard_key = match secret.0.strip_prefix(PREFIX) {
            Some(encoded) => STANDARD_NO_PAD
                .decode(encoded.trim_end_matches('='))
                .map_err(|_| format!("after {PREFIX} comes base64"))?,
            None => secret.0.clone().into_bytes(),
        };
        match standard_key.len() {
            1..=MAX_SECRET_BYTES => Ok(Self { secret, standard_key }),
            _ => Err(format!("a secret has from 1 to {MAX_SECRET_BYTES} bytes")),
        }
    }

    /// `X-Habilitalo-Signature`, keyed with the secret as it is written.
    pub fn of_body(&self, body: &[u8]) -> String {
        hex::encode(hmac_sha256(self.secret.0.as_bytes(), &[body]))
    }

    /// One item of `webhook-signature`.
    pub fn standard(&self, id: &str, timestamp: &str, body: &[u8]) -> String {
        format!(
            "v1,{}",
            STANDARD.encode(hmac_sha256(&self.standard_key, &[id.as_bytes(), b".", timestamp.as_bytes(), b".", body]))
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn signer(secret: &str) -> Result<Signer, String> {
        Signer::new(Secret(secret.into()))
    }

    #[test]
    fn the_standard_signature_uses_the_decoded_secret_and_any_other_as_it_is() {
        let sign = |secret: &str| {
            signer(secret).unwrap().standard("msg_demo1", "1770000000", br#"{"type":"bank.movement.created"}"#)
        };
        let expected = "v1,irVtWmU3bWeu3PKcwHT9s8C1781XHpryNyEmG0Ci294=";
        assert_eq!(sign("whsec_AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8="), expected);
        assert_eq!(sign(&(0..32_u8).map(char::from).collect::<String>()), expected);
        assert!(signer("whsec_not base64!").is_err() && signer("").is_err());
    }

    #[test]
    fn the_protocols_signature_is_bare_hex() {
        // RFC 4231, test case 2.
        let expected = "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843";
        assert_eq!(signer("Jefe").unwrap().of_body(b"what do ya want for nothing?"), expected);
    }
}
