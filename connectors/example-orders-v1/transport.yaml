verify: { by: hmac, header: X-Shop-Signature, prefix: "sha256=" }
