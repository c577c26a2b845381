//! A plugin's process, and the ways in which talking to it can fail.

use std::io::{self, BufRead, BufReader, BufWriter, ErrorKind, Read, Write};
use std::path::Path;
use std::process::{self, Command, ExitStatus};
use std::time::{Duration, Instant};

use regraft_ir::wire::Blobs;

use super::protocol::{GREETING, Reply, Request, SERVE, VERSION};
use super::socket::{self, Socket};

/// A plugin greets before it does any work, so a long timeout need not be waited out.
const GREETING_TIMEOUT: Duration = Duration::from_secs(30);

/// How long a process that has closed its socket may take to end.
const EXIT_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) enum Failure {
    CannotStart(io::Error),
    /// With what it did in place of greeting.
    NotAPlugin(String),
    OtherVersion(u32),
    /// With its status, unless it lives on.
    Crashed(Option<ExitStatus>),
    TimedOut,
    Garbled(String),
}

/// A running plugin. Dropping it ends the process.
pub(super) struct Child {
    process: process::Child,
    socket: BufReader<TimedSocket>,
    blobs: Blobs,
}

impl Child {
    pub(super) fn start(program: &Path, timeout: Duration) -> Result<Child, Failure> {
        let mut child = Child::spawn(program).map_err(Failure::CannotStart)?;
        let patience = timeout.min(GREETING_TIMEOUT);
        child.allow(patience);
        let mut line = Vec::new();
        let read = child.socket.by_ref().take(64).read_until(b'\n', &mut line);
        let version =
            str::from_utf8(&line).ok().and_then(|line| line.strip_prefix(GREETING)?.trim().parse().ok());
        let conduct = match (version, read) {
            (Some(VERSION), _) => return Ok(child),
            (Some(other), _) => return Err(Failure::OtherVersion(other)),
            _ if !line.is_empty() => format!("it answered \"{}\"", line.escape_ascii()),
            (_, Err(error)) if is_timeout(&error) => format!("it did not answer within {patience:?}"),
            _ => child.status().map_or("it hung up".into(), |status| format!("it ended with {status}")),
        };
        Err(Failure::NotAPlugin(conduct))
    }

    fn spawn(program: &Path) -> io::Result<Child> {
        let (socket, theirs) = socket::pair()?;
        let process = Command::new(program).arg(SERVE).stdin(theirs).stdout(io::stderr()).spawn()?;
        let socket = BufReader::new(TimedSocket { socket, since: Instant::now(), allowed: Duration::ZERO });
        Ok(Child { process, socket, blobs: Blobs::default() })
    }

    /// Sets the time that all exchanges from now on may take together.
    pub(super) fn allow(&mut self, time: Duration) {
        let socket = self.socket.get_mut();
        (socket.since, socket.allowed) = (Instant::now(), time);
    }

    pub(super) fn exchange(&mut self, request: &Request) -> Result<Reply, Failure> {
        let sent = self.blobs.send(request, &mut BufWriter::new(self.socket.get_mut()));
        sent.and_then(|()| self.blobs.receive(&mut self.socket)).map_err(|error| match error.kind() {
            _ if is_timeout(&error) => Failure::TimedOut,
            ErrorKind::InvalidData => Failure::Garbled(error.to_string()),
            _ => Failure::Crashed(self.status()),
        })
    }

    fn status(&mut self) -> Option<ExitStatus> {
        let start = Instant::now();
        while start.elapsed() < EXIT_TIMEOUT && matches!(self.process.try_wait(), Ok(None)) {
            std::thread::sleep(Duration::from_millis(2));
        }
        self.process.try_wait().ok().flatten()
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

fn is_timeout(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::TimedOut | ErrorKind::WouldBlock)
}

/// A socket with one deadline for all reads and writes, so that a trickle cannot outlast it.
struct TimedSocket {
    socket: Socket,
    since: Instant,
    allowed: Duration,
}

impl TimedSocket {
    fn time_left(&self) -> io::Result<Duration> {
        let left = self.allowed.saturating_sub(self.since.elapsed());
        if left.is_zero() { Err(ErrorKind::TimedOut.into()) } else { Ok(left) }
    }
}

impl Read for TimedSocket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.socket.set_read_timeout(Some(self.time_left()?))?;
        self.socket.read(buffer)
    }
}

impl Write for TimedSocket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.socket.set_write_timeout(Some(self.time_left()?))?;
        self.socket.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
