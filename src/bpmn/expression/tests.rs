use super::*;

fn evaluate(text: &str) -> Result<String, String> {
    let variables = r#"{"n": null, "i": 5, "t": true, "s": "1500", "d": "1500.50", "xs": [1, 2], "none": [],
                        "m": {"a": 1, "k": "ok"}, "bd": 0.10, "ten": 10, "año": 2027, "sly": "${i}", "order": 1}"#;
    let variables = serde_json::from_str(variables).unwrap();
    let context = Context { scopes: vec![&variables], instance_id: "case-1", business_key: Some("K") };
    Ok(Template::parse(text)?.value(&context)?.to_json())
}

#[test]
fn what_holds() {
    let true_ones = "s > 1000; d > 1000; d > 1000.0; '900' < '1000'; s == 1500; '007' == 7; '007' != '7'; i == 5.0;
        0.1 + 0.2 == 0.3; bd == 0.1; bd == '0.1'; ten / 4 == 2.5; 7 div 2 eq 3.5; 7 mod 2 == 1; -7 % 2 == -1; 1e3 == 1000;
        '1' + '2' == 3; 9223372036854775807 + 1 > 0; n != 0; n != false; n == null; !n; (n ? 1 : 2) == 2; n.a.b == null;
        xs[9] == null; xs[-1] == 2; t || missing; empty n && empty none and empty ''; not empty ' '; not empty 0;
        not empty xs and i gt 1; t == 'TRUE'; !('yes' && t); m['k'] eq 'ok'; xs.size() > 1; 2 + 3 * 4 - 1 == 13;
        10 - 3 - 2 == 5; '2026-09-01' < '2026-10-01'; m.get('k').asText().toUpperCase().equals(\"OK\"); xs.contains(2.0);
        m.k.startsWith('o'); (-i).abs() == 5; execution.getVariable('missing') == null; execution.hasVariable('n');
        vars:getOrDefault(missing, 3) == 3; !variables:exists('n'); var:gt(d, 1500); vars:isEmpty(none); año == 2027;
        !vars:contains(missing, 1); execution.processInstanceBusinessKey == 'K'; '}' != 'it\\'s'; order == 1; t?t:n;
        vars:contains(xs, 1, 2); !vars:contains(xs, 1, 3); vars:containsAny(xs, 3, 2); !vars:containsAny(xs, 3, 4);
        2 / 3 * 1.19 + 100 > 100.79; 0.00 * 1.5 == 0; 1.10 * 1.10 == 1.21; 0.5 - 0.50 == 0; 0.00 + 1 == 1; '09:00' < '10:00'";
    for expression in true_ones.split(';') {
        assert_eq!(evaluate(&format!("${{{expression}}}")).as_deref(), Ok("true"), "{expression}");
    }
}

#[test]
fn what_fails_instead_of_guessing() {
    let failing = [
        ("m.zz > 1000", "one side is missing"),
        ("n <= 0", "one side is missing"),
        ("vars:lt(missing, 1)", "one side is missing"),
        ("missing == null", "no variable `missing`"),
        ("n + 1", "missing where a number"),
        ("'abc' == 1", "not a number"),
        ("'' == 0", "not a number"),
        ("'1.500,00' > '1000'", "not a number"),
        ("'1_000' > 1", "not a number"),
        ("'900,00' > '1000,00'", "not a number"),
        ("'$ 900' > '$ 1 000'", "not a number"),
        ("0.0000000000000001 * 0.0000000000000001", "too many digits"),
        ("1 / 0", "divides by zero"),
        ("1 % 0", "divides by zero"),
        ("79228162514264337593543950335 * 2", "too many digits"),
        ("not i == 5", "neither true nor false"),
        ("t == 1", "not a number"),
        ("1 < 2 < 3", "not a number"),
        ("m.k.length", "no member `length`"),
    ];
    for (expression, cause) in failing {
        let error = evaluate(&format!("${{{expression}}}")).unwrap_err();
        assert!(error.contains(cause) && error.contains(expression), "{expression}: {error}");
    }
}

#[test]
fn what_is_refused_before_it_runs() {
    let (deep, long) = (format!("{}1{}", "(".repeat(40), ")".repeat(40)), format!("m{}", ".a".repeat(300)));
    let refused =
        "s.getClass(); execution.setVariable('a', 1); execution; task.id; a = 1; x -> x; a instanceof b; f(1);
                   date:now(); xs.size(1); 'open; 1 +; ; 1.2.3; [1]";
    for expression in refused.split(';').chain([&*deep, &long, &"!".repeat(5000)]) {
        assert!(Template::parse(&format!("${{{expression}}}")).is_err(), "{expression}");
    }
}

#[test]
fn only_a_lone_expression_keeps_its_type_and_a_value_is_never_evaluated() {
    let results = [" #{bd} ", "${bd}${n} \\${i} $5", "${sly}", "${xs}!", ""].map(|text| evaluate(text).unwrap());
    assert_eq!(results, ["0.10", r#""0.10 ${i} $5""#, r#""${i}""#, r#""[1,2]!""#, r#""""#]);
}
