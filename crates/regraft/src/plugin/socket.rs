//! The connection between the tool and a plugin: a socket that is the plugin's standard input.

use std::io;
use std::process::Stdio;

#[cfg(unix)]
pub(super) type Socket = std::os::unix::net::UnixStream;

/// None is ever opened.
#[cfg(not(unix))]
pub(super) type Socket = std::net::TcpStream;

/// The tool's end, and the plugin's.
#[cfg(unix)]
pub(super) fn pair() -> io::Result<(Socket, Stdio)> {
    Socket::pair().map(|(ours, theirs)| (ours, std::os::fd::OwnedFd::from(theirs).into()))
}

/// In a plugin, its end.
#[cfg(unix)]
pub(super) fn inherited() -> io::Result<Socket> {
    let socket = Socket::from(std::os::fd::AsFd::as_fd(&io::stdin()).try_clone_to_owned()?);
    // Fails unless it is a socket.
    socket.local_addr().map(|_| socket)
}

#[cfg(not(unix))]
pub(super) fn pair() -> io::Result<(Socket, Stdio)> {
    inherited().map(|socket| (socket, Stdio::null()))
}

#[cfg(not(unix))]
pub(super) fn inherited() -> io::Result<Socket> {
    Err(io::Error::other("on this system, run the plugin's own binary in place of regraft"))
}
