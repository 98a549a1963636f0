//! Which addresses may be called: the `network` section of `pipelines.yaml`. Pure.

use std::{net::IpAddr, sync::LazyLock};

use ipnet::IpNet;
use serde::Deserialize;

use crate::declarations::Name;

/// The blocks that IANA's special-purpose registries mark as not reachable globally, multicast, and the IPv6
/// tunnels that can carry any IPv4 address.
static NOT_PUBLIC: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
    "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 192.0.2.0/24
     192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 224.0.0.0/3
     ::/3 4000::/2 8000::/1 2001::/23 2001:db8::/32 2002::/16 3fff::/20"
        .split_whitespace()
        .filter_map(|block| block.parse().ok())
        .collect()
});

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Network {
    pub allow: Vec<Allowed>,
    /// Whose targets made through the API may use `allow` too.
    pub organizations: Vec<Name>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub enum Allowed {
    Block(IpNet),
    /// Whatever this name resolves to.
    Host(String),
}

impl TryFrom<String> for Allowed {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if let Ok(block) = text.parse::<IpNet>().or_else(|_| text.parse::<IpAddr>().map(IpNet::from)) {
            return Ok(Self::Block(block));
        }
        match url::Host::parse(&text) {
            Ok(url::Host::Domain(name)) if !name.contains('*') => Ok(Self::Host(name)),
            _ => {
                Err(format!("`{text}` is not an address, a block such as 10.0.0.0/8, or a host name; it takes no port"))
            }
        }
    }
}

/// Whether a call to `host` may connect to `address`, which it resolved to.
pub fn permits(allow: &[Allowed], host: &str, address: IpAddr) -> bool {
    let address = address.to_canonical();
    let listed = |allowed: &Allowed| match allowed {
        Allowed::Block(block) => block.contains(&address),
        Allowed::Host(name) => name == host,
    };
    !NOT_PUBLIC.iter().any(|block| block.contains(&address)) || allow.iter().any(listed)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn permitted(allow: &[&str], host: &str, address: &str) -> bool {
        let allow: Vec<Allowed> = allow.iter().map(|text| text.to_string().try_into().unwrap()).collect();
        permits(&allow, host, address.parse().unwrap())
    }

    #[test]
    fn only_public_addresses_by_default() {
        let refused = "0.0.0.0 127.0.0.1 127.9.9.9 10.1.2.3 172.31.255.255 192.168.0.1 169.254.169.254 100.100.100.200
                       192.0.0.192 198.19.0.1 224.0.0.1 255.255.255.255 :: ::1 ::ffff:127.0.0.1 ::ffff:10.0.0.1 ::127.0.0.1
                       fe80::1 fd00:ec2::254 ff02::1 64:ff9b::a00:1 2002:7f00:1:: 2001::1 2001:db8::1";
        for address in refused.split_whitespace() {
            assert!(!permitted(&[], "any", address), "{address}");
        }
        for address in ["1.1.1.1", "172.32.0.1", "100.128.0.1", "223.255.255.255", "::ffff:8.8.8.8", "2606:4700::1"] {
            assert!(permitted(&[], "any", address), "{address}");
        }
        assert_eq!(NOT_PUBLIC.len(), 21);
    }

    #[test]
    fn the_list_opens_only_what_it_names() {
        let allow = ["127.0.0.1", "10.2.0.0/16", "ERP.internal"];
        assert!(permitted(&allow, "localhost", "127.0.0.1") && permitted(&allow, "x", "::ffff:10.2.3.4"));
        assert!(permitted(&allow, "erp.internal", "192.168.1.5"));
        assert!(!permitted(&allow, "x", "127.0.0.2") && !permitted(&allow, "evil.erp.internal", "192.168.1.5"));
        assert!(Allowed::try_from("127.0.0.1:8080".to_owned()).is_err());
    }
}
