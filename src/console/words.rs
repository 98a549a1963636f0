//! The product's stored words and codes, as people read them.

use super::locale::Locale;

const GOOD: &str = "good";
const BAD: &str = "bad";
const WARN: &str = "warn";
const BUSY: &str = "busy";

/// The stored word, its English if that is not the word itself, its Spanish, and its colour.
const WORDS: &[(&str, &str, &str, &str)] = &[
    ("cli", "command line", "línea de comandos", ""),
    ("api", "API", "API", ""),
    ("console", "", "consola", ""),
    ("waiting", "", "en espera", ""),
    ("running", "", "en curso", BUSY),
    ("retrying", "", "reintentando", WARN),
    ("succeeded", "", "correcto", GOOD),
    ("failed", "", "fallido", BAD),
    ("cancelled", "", "cancelado", ""),
    ("skipped", "", "omitido", ""),
    ("refused", "", "rechazado", BAD),
    ("undone", "", "deshecho", ""),
    ("staged", "new", "nuevo", GOOD),
    ("duplicate", "", "duplicado", ""),
    ("review", "in review", "en revisión", WARN),
    ("corrected", "", "corregido", BUSY),
    ("error", "", "error", BAD),
    ("pending", "", "pendiente", WARN),
    ("posted", "", "contabilizado", GOOD),
    ("voided", "", "anulado", BAD),
    ("draft", "", "borrador", ""),
    ("pending_approval", "", "por aprobar", WARN),
    ("approved", "", "aprobado", GOOD),
    ("rejected", "", "rechazado", BAD),
    ("current", "", "vigente", GOOD),
    ("retired", "", "retirado", ""),
    ("active", "", "activo", BUSY),
    ("incident", "", "incidente", BAD),
    ("completed", "", "completado", GOOD),
    ("open", "", "abierta", BUSY),
    ("withdrawn", "", "retirado", ""),
    ("paused", "", "en pausa", WARN),
    ("ended", "", "terminado", ""),
    ("healthy", "", "sano", GOOD),
    ("failing", "", "fallando", BAD),
    ("disabled", "", "desactivado", WARN),
    ("stale", "", "desactualizado", WARN),
    ("attention", "needs attention", "requiere atención", BAD),
    ("suspended", "", "suspendida", WARN),
    ("agrees", "", "cuadra", GOOD),
    ("disagrees", "", "no cuadra", BAD),
    ("missed", "", "no llegó", BAD),
    ("added", "", "agregado", GOOD),
    ("removed", "", "eliminado", BAD),
    ("changed", "", "modificado", WARN),
    ("acknowledged", "", "visto", BUSY),
    ("resolved", "", "resuelto", GOOD),
    ("false_positive", "", "falso positivo", ""),
    ("low", "", "baja", ""),
    ("medium", "", "media", WARN),
    ("high", "", "alta", BAD),
    ("critical", "", "crítica", BAD),
    ("unusual_amount", "", "monto inusual", ""),
    ("unusual_frequency", "", "frecuencia inusual", ""),
    ("new_counterparty", "", "contraparte nueva", ""),
    ("duplicate_suspect", "possible duplicate", "posible duplicado", ""),
    ("daily", "", "diario", ""),
    ("weekly", "", "semanal", ""),
    ("biweekly", "", "quincenal", ""),
    ("monthly", "", "mensual", ""),
    ("quarterly", "", "trimestral", ""),
    ("yearly", "", "anual", ""),
    ("custom", "other", "otra", ""),
    ("asset", "assets", "activos", ""),
    ("liability", "liabilities", "pasivos", ""),
    ("equity", "", "patrimonio", ""),
    ("income", "", "ingresos", ""),
    ("expense", "expenses", "gastos", ""),
    ("account", "", "cuenta", ""),
    ("card", "", "tarjeta", ""),
    ("rule", "by a rule", "por regla", ""),
    ("manual", "by a person", "por una persona", ""),
    ("transfer", "own transfer", "traspaso propio", ""),
    ("viewer", "", "lector", ""),
    ("member", "", "miembro", ""),
    ("admin", "", "administrador", ""),
    ("service", "", "servicio", ""),
    ("operator", "", "operador", ""),
    ("date", "", "fecha", ""),
    ("post_date", "posting date", "fecha contable", ""),
    ("description", "", "descripción", ""),
    ("amount", "signed amount", "monto con signo", ""),
    ("debit", "money out", "cargos", ""),
    ("credit", "money in", "abonos", ""),
    ("direction", "in or out", "cargo o abono", ""),
    ("balance", "", "saldo", ""),
    ("counterparty", "", "contraparte", ""),
    ("reference", "", "referencia", ""),
    ("source_id", "id", "identificador", ""),
    ("instalment", "", "cuota", ""),
    ("instalments_left", "", "cuotas pendientes", ""),
    ("instalment_amount", "", "valor de la cuota", ""),
    ("status", "", "estado", ""),
    ("currency", "", "moneda", ""),
    ("fee", "", "comisión", ""),
    ("feed", "", "fuente", ""),
    ("min_amount", "at least", "al menos", ""),
    ("max_amount", "at most", "a lo más", ""),
    ("day_first", "", "día primero", ""),
    ("month_first", "", "mes primero", ""),
    ("year_first", "", "año primero", ""),
    ("dot", "decimal point", "punto decimal", ""),
    ("comma", "decimal comma", "coma decimal", ""),
    ("money_out_negative", "money out is negative", "los cargos son negativos", ""),
    ("money_out_positive", "money out is positive", "los cargos son positivos", ""),
    ("call", "a call", "una llamada", ""),
    ("task", "a person", "una persona", ""),
    ("timer", "a timer", "un temporizador", ""),
    ("message", "a message", "un mensaje", ""),
    ("join", "other branches", "otras ramas", ""),
    ("inner", "what runs inside it", "lo que corre dentro", ""),
    ("retry", "a retry", "un reintento", ""),
    ("started", "", "iniciado", BUSY),
    ("entered", "", "en espera", ""),
    ("flowtaken", "flow taken", "flujo tomado", ""),
    ("variableset", "variable set", "variable fijada", ""),
    ("messagereceived", "message received", "mensaje recibido", BUSY),
    ("errorthrown", "error thrown", "error lanzado", WARN),
    ("incidentraised", "incident", "incidente", BAD),
    ("retried", "", "reintentado", WARN),
    ("lateanswer", "late answer", "respuesta tardía", WARN),
];

/// Messages are in English, and carry the details. These say the gist of the common ones.
const CODES: &[(&str, &str, &str)] = &[
    ("NOT_FOUND", "Not found", "No se encontró"),
    ("FORBIDDEN", "Your role may not do this", "Tu rol no puede hacer esto"),
    ("CSRF", "The form has expired", "El formulario caducó"),
    ("MAKER_CHECKER", "Another person has to decide", "Debe decidir otra persona"),
    ("CUATRO_OJOS", "Another person has to complete this task", "Otra persona debe completar esta tarea"),
    ("PROTECTED_VARIABLE", "That variable cannot be set here", "Esa variable no se puede fijar aquí"),
    ("INVALID_PROCESS", "The policy refuses this model", "La política rechaza este modelo"),
    ("WRONG_STATUS", "It has changed meanwhile", "Cambió mientras tanto"),
    ("CHANGED_MEANWHILE", "It has changed meanwhile", "Cambió mientras tanto"),
    ("JOB_SUCCEEDED", "The job has succeeded already", "El trabajo ya terminó bien"),
    (
        "KIND_NOT_ALLOWED",
        "This kind of job is not open to your organization",
        "Este tipo de trabajo no está abierto a tu organización",
    ),
    (
        "IMPORT_UNDER_WAY",
        "An import is under way: let it finish, then undo it",
        "Hay una importación en curso: déjala terminar y deshazla",
    ),
    ("SUSPENDED", "The organization is suspended", "La organización está suspendida"),
    ("TOO_LARGE", "The file is too large", "El archivo es demasiado grande"),
    ("DATABASE_UNAVAILABLE", "The database is not answering", "La base de datos no responde"),
    ("UNKNOWN_COLUMNS", "The columns were not recognized", "No se reconocieron las columnas"),
    ("NO_TABLE", "No table of movements was found", "No se encontró una tabla de movimientos"),
    (
        "BALANCE_MISMATCH",
        "The rows do not add up to the bank's balances",
        "Las filas no cuadran con los saldos del banco",
    ),
    ("AMBIGUOUS_DATE_ORDER", "The dates can be read in two ways", "Las fechas se pueden leer de dos formas"),
    ("AMBIGUOUS_DECIMAL_MARK", "The amounts can be read in two ways", "Los montos se pueden leer de dos formas"),
    ("AMBIGUOUS_SIGN", "Money in cannot be told from money out", "No se distinguen los abonos de los cargos"),
    ("UNREADABLE_DATE", "A date cannot be read", "No se puede leer una fecha"),
    ("UNREADABLE_AMOUNT", "An amount cannot be read", "No se puede leer un monto"),
    ("OTHER_ACCOUNT", "The file is of another account", "El archivo es de otra cuenta"),
    ("OTHER_CURRENCY", "The file is in another currency", "El archivo está en otra moneda"),
    ("PDF_FILE", "A PDF cannot be read: download Excel or CSV", "No se puede leer un PDF: descarga Excel o CSV"),
    ("CALL_FAILED", "The call failed", "La llamada falló"),
    ("UNCAUGHT_ERROR", "Nothing catches this error", "Nada captura este error"),
    ("EXPRESSION", "An expression failed", "Falló una expresión"),
    ("NO_FLOW", "No flow can be taken", "No se puede tomar ningún flujo"),
    ("STRANDED", "A join can never open", "Una unión no se abrirá nunca"),
    ("BARRED", "Nobody may complete the task", "Nadie puede completar la tarea"),
    ("STEP_BUDGET", "Too many steps without a wait", "Demasiados pasos sin una espera"),
];

impl Locale {
    /// With its colour.
    pub fn word_and_tone(self, stored: &str) -> (String, &'static str) {
        let stored = stored.to_lowercase();
        let (_, english, spanish, tone) = WORDS.iter().find(|(word, ..)| *word == stored).copied().unwrap_or_default();
        (
            Some(self.t(english, spanish))
                .filter(|word| !word.is_empty())
                .map_or_else(|| stored.replace('_', " "), str::to_owned),
            tone,
        )
    }

    pub fn word(self, stored: impl ToString) -> String {
        self.word_and_tone(&stored.to_string()).0
    }

    pub fn gist(self, code: &str) -> &'static str {
        let found = CODES.iter().find(|(known, ..)| *known == code);
        found.map_or(self.t("It could not be done", "No se pudo hacer"), |(_, english, spanish)| {
            self.t(english, spanish)
        })
    }
}
