//! PostgreSQL. Writes are pipelined, and an advisory lock puts all instances' commits in one order.

use std::collections::HashMap;
use std::future::poll_fn;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{maybe_done, poll_immediate};
use tokio::runtime::Runtime;
use tokio::sync::Notify;
use tokio::time::timeout;
use tokio_postgres::config::SslMode;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{AsyncMessage, Client, Config, Statement};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{Access, Row, Sql, Value};
use crate::error::{Error, Fault, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const REPLY_TIMEOUT: Duration = Duration::from_secs(30);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);

/// The server ends a stalled instance's transaction, so that it cannot hold the others up. Every
/// query here has an index, which a plan cached while the tables were small must not ignore.
const SETTINGS: &str = "SET idle_in_transaction_session_timeout = '5s'; SET lock_timeout = '15s';
    SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off;
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'";

#[derive(Clone)]
pub(super) struct Server {
    config: Config,
    /// The URL without its credentials and parameters.
    pub(super) name: String,
}

pub(super) struct Postgres {
    server: Server,
    link: Option<Link>,
    /// Writes that go out with the next query.
    unsent: Vec<(String, Vec<Value>)>,
    runtime: Runtime,
}

struct Link {
    client: Client,
    statements: HashMap<String, Statement>,
    notified: Arc<Notify>,
    listening: bool,
}

impl Server {
    pub(super) fn parse(url: &str) -> Result<Self> {
        // The parser's message, or a host cut out in the wrong place, could hold part of a password.
        let invalid = || {
            Error::invalid(
                "the PostgreSQL URL is not valid. Percent-encode special characters in the \
                 password. sslmode is disable, prefer, require or verify-full; name a private \
                 certificate authority in SSL_CERT_FILE, not in sslrootcert",
            )
        };
        let rest = url.split_once("://").ok_or_else(invalid)?.1;
        let (credentials, place) = rest.split_once('@').unwrap_or(("", rest));
        if place.contains('@') || credentials.contains('?') {
            return Err(invalid());
        }
        // `require` is verified in full here, so the stricter modes need nothing more.
        let url = url.replace("sslmode=verify-full", "sslmode=require");
        let url = url.replace("sslmode=verify-ca", "sslmode=require");
        let config = url.parse().map_err(|_| invalid())?;
        let name = format!("postgres://{}", place.split('?').next().unwrap_or_default());
        Ok(Self { config, name })
    }

    async fn connect(&self) -> Result<Link> {
        let tls = tls(self.config.get_ssl_mode())?;
        let mut connected = self.config.connect(tls.clone()).await;
        if connected
            .as_ref()
            .is_err_and(|error| error.as_db_error().is_none())
            && self.config.get_ssl_mode() == SslMode::Prefer
        {
            // `prefer` promises no protection, and stock servers have a self-signed certificate.
            connected = self
                .config
                .clone()
                .ssl_mode(SslMode::Disable)
                .connect(tls)
                .await;
        }
        let (client, mut connection) = connected.map_err(|error| self.describe(&error))?;
        let notified = Arc::new(Notify::new());
        let notify = notified.clone();
        tokio::spawn(async move {
            while let Some(Ok(message)) = poll_fn(|cx| connection.poll_message(cx)).await {
                if let AsyncMessage::Notification(_) = message {
                    notify.notify_one();
                }
            }
        });
        client
            .batch_execute(SETTINGS)
            .await
            .map_err(|error| self.describe(&error))?;
        Ok(Link {
            client,
            statements: HashMap::new(),
            notified,
            listening: false,
        })
    }

    fn describe(&self, error: &tokio_postgres::Error) -> Error {
        let Some(reported) = error.as_db_error() else {
            let first: &dyn std::error::Error = error;
            let chain = std::iter::successors(Some(first), |error| error.source());
            return self.lost(
                &chain
                    .map(ToString::to_string)
                    .collect::<Vec<_>>()
                    .join(": "),
            );
        };
        let fault = match reported.code() {
            &SqlState::DISK_FULL => Fault::Full,
            &SqlState::LOCK_NOT_AVAILABLE => Fault::Locked,
            &SqlState::DATA_CORRUPTED | &SqlState::INDEX_CORRUPTED => Fault::Corrupt,
            _ if reported.parsed_severity() == Some(tokio_postgres::error::Severity::Fatal) => {
                Fault::Connection
            }
            _ => Fault::Other,
        };
        fault.because(format!("{}: {}", self.name, reported.message()))
    }

    fn lost(&self, why: &str) -> Error {
        Fault::Connection.because(format!("{}: {why}", self.name))
    }
}

fn tls(mode: SslMode) -> Result<MakeRustlsConnect> {
    let mut roots = rustls::RootCertStore::empty();
    if mode != SslMode::Disable {
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    }
    #[allow(deprecated, reason = "its successor adds minutes of C to every build")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config = rustls::ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(|error| Fault::Other.because(error))?;
    Ok(MakeRustlsConnect::new(
        config.with_root_certificates(roots).with_no_client_auth(),
    ))
}

impl Postgres {
    pub(super) fn new(server: Server) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build();
        let runtime = runtime.map_err(|error| Fault::Other.because(error))?;
        Ok(Self {
            server,
            link: None,
            unsent: Vec::new(),
            runtime,
        })
    }

    /// Only between transactions: a new connection would not be in the old one's.
    fn reconnect(&mut self) -> Result<()> {
        if self.link.is_none() {
            let connecting = async { timeout(CONNECT_TIMEOUT, self.server.connect()).await };
            let connected = self.runtime.block_on(connecting);
            self.link = Some(connected.map_err(|_| self.server.lost("connecting timed out"))??);
        }
        Ok(())
    }

    fn exchange<T>(
        &mut self,
        talk: impl AsyncFnOnce(&mut Link) -> Result<T, tokio_postgres::Error>,
    ) -> Result<T> {
        let link = self
            .link
            .as_mut()
            .ok_or_else(|| self.server.lost("it was closed"))?;
        let result = match self
            .runtime
            .block_on(async { timeout(REPLY_TIMEOUT, talk(link)).await })
        {
            Ok(reply) => reply.map_err(|error| self.server.describe(&error)),
            Err(_) => Err(self.server.lost("the server did not reply in time")),
        };
        if let Err(Error::Storage {
            fault: Fault::Connection,
            ..
        }) = result
        {
            self.link = None;
        }
        result
    }
}

impl Link {
    /// Sends the statements without waiting in between, and returns the rows of the last.
    async fn pipeline(
        &mut self,
        batch: &[(String, Vec<Value>)],
    ) -> Result<Vec<Row>, tokio_postgres::Error> {
        for (sql, _) in batch {
            if !self.statements.contains_key(sql) {
                let statement = self.client.prepare(&sql.replace('?', "$")).await?;
                self.statements.insert(sql.clone(), statement);
            }
        }
        let link = &*self;
        let requests = batch.iter().map(|(sql, params)| {
            Box::pin(maybe_done(async move {
                let params: Vec<_> = params.iter().map(bind).collect();
                link.client.query(&link.statements[sql], &params).await
            }))
        });
        let mut requests: Vec<_> = requests.collect();
        // A request is queued when its future is first polled, so this fixes their order.
        for request in &mut requests {
            poll_immediate(request).await;
        }
        let mut last = Vec::new();
        for mut request in requests {
            request.as_mut().await;
            last = request
                .as_mut()
                .take_output()
                .transpose()?
                .unwrap_or_default();
        }
        last.iter().map(read).collect()
    }
}

fn bind(value: &Value) -> &(dyn ToSql + Sync) {
    match value {
        Value::Int(int) => int,
        Value::Text(text) => text,
    }
}

fn read(row: &tokio_postgres::Row) -> Result<Row, tokio_postgres::Error> {
    let values = row
        .columns()
        .iter()
        .enumerate()
        .map(|(at, column)| match *column.type_() {
            Type::TEXT => row.try_get(at).map(Value::Text),
            _ => row.try_get(at).map(Value::Int),
        });
    values.collect::<Result<_, _>>().map(Row)
}

impl Sql for Postgres {
    fn query(&mut self, sql: &str, params: Vec<Value>) -> Result<Vec<Row>> {
        self.execute(sql, params)?;
        let batch = std::mem::take(&mut self.unsent);
        self.exchange(async |link| link.pipeline(&batch).await)
    }

    fn execute(&mut self, sql: &str, params: Vec<Value>) -> Result<()> {
        self.unsent.push((sql.to_owned(), params));
        Ok(())
    }

    fn begin(&mut self, access: Access) -> Result<()> {
        let start = match access {
            Access::Read => "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
            // Read committed, so that what follows the lock sees what its last holder wrote.
            Access::Write => {
                "BEGIN ISOLATION LEVEL READ COMMITTED;
                 SELECT pg_advisory_xact_lock(1935767923, 'sayso_meta'::regclass::oid::int)"
            }
            Access::Migrate => {
                "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock(1935767923, 0),
                 pg_advisory_xact_lock(1935767923, to_regclass('sayso_meta')::oid::int)"
            }
        };
        // A connection that was lost while idle shows only now, when a second try is harmless.
        if self.link.is_some() {
            let begun = self.script(start);
            if self.link.is_some() {
                return begun;
            }
        }
        self.reconnect()?;
        self.script(start)
    }

    fn commit(&mut self, announce: bool) -> Result<()> {
        if announce {
            self.execute("NOTIFY sayso", Vec::new())?;
        }
        self.query("COMMIT", Vec::new()).map(drop)
    }

    fn rollback(&mut self) {
        self.unsent.clear();
        if self.script("ROLLBACK").is_err() {
            self.link = None;
        }
    }

    fn pause(&mut self) {
        let waited = self.exchange(async |link| {
            if link.listening {
                let _ = timeout(LONGEST_PAUSE, link.notified.notified()).await;
                return Ok(());
            }
            // No wait this time: something may have been committed while nobody listened.
            link.client
                .batch_execute("LISTEN sayso")
                .await
                .map(|()| link.listening = true)
        });
        if waited.is_err() {
            std::thread::sleep(LONGEST_PAUSE);
        }
    }

    fn has_inbox(&mut self) -> Result<bool> {
        // Not `to_regclass`, whose cache can miss a table that was created during the lock's wait.
        let sql = "SELECT 1::bigint FROM pg_tables
                   WHERE tablename = 'sayso_meta' AND schemaname = ANY (current_schemas(false))";
        Ok(!self.query(sql, Vec::new())?.is_empty())
    }

    fn migrations(&self) -> &'static [&'static str] {
        &[include_str!("migrations/postgres-1.sql")]
    }

    fn script(&mut self, statements: &str) -> Result<()> {
        self.exchange(async |link| link.client.batch_execute(statements).await)
    }
}
