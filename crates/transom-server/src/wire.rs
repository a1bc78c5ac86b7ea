//! A client's socket, for a thread that may block.

use std::io;
use std::time::Duration;

use bytes::{BufMut, BytesMut};
use pgwire::messages::{DecodeContext, PgWireBackendMessage, PgWireFrontendMessage};
use pgwire::tokio::server::MaybeTls;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::runtime::Handle;

use crate::cancel::Watch;
use crate::error::{Error, Result, code};

/// The longest message from a client.
const MOST_BYTES: usize = 16 << 20;
/// Output is sent once there is this much.
const FULL: usize = 64 << 10;
const CANCEL_PERIOD: Duration = Duration::from_millis(50);

pub struct Wire {
    socket: MaybeTls,
    runtime: Handle,
    input: BytesMut,
    output: BytesMut,
}

impl Wire {
    /// Call it on the runtime that the socket belongs to. `input` has been read already.
    pub fn new(socket: MaybeTls, input: BytesMut) -> Self {
        Self { socket, runtime: Handle::current(), input, output: BytesMut::new() }
    }

    pub fn receive(&mut self) -> Result<PgWireFrontendMessage> {
        let mut context = DecodeContext::default();
        (context.awaiting_frontend_ssl, context.awaiting_frontend_startup) = (false, false);
        loop {
            if let [_, a, b, c, d, ..] = self.input[..]
                && u32::from_be_bytes([a, b, c, d]) as usize > MOST_BYTES
            {
                let message = format!("a message exceeds the limit of {} MiB", MOST_BYTES >> 20);
                return Err(Error::new(code::LIMIT, message));
            }
            if let Some(message) = PgWireFrontendMessage::decode(&mut self.input, &context)? {
                return Ok(message);
            }
            self.input.reserve(4096);
            if self.runtime.block_on(self.socket.read_buf(&mut self.input))? == 0 {
                return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
            }
        }
    }

    /// Queues a message, whole or not at all.
    pub fn put(&mut self, message: PgWireBackendMessage) -> Result<()> {
        let start = self.output.len();
        Ok(message.encode(&mut self.output).inspect_err(|_| self.output.truncate(start))?)
    }

    /// Queues a DataRow, without the copy that pgwire's own would need.
    pub fn put_row<'a>(
        &mut self,
        cells: impl ExactSizeIterator<Item = Option<&'a [u8]>>,
    ) -> Result<()> {
        let start = self.output.len();
        self.output.put_slice(b"D\0\0\0\0");
        self.output.put_i16(cells.len() as i16);
        cells.for_each(|cell| put_cell(&mut self.output, cell));
        let Ok(length) = i32::try_from(self.output.len() - start - 1) else {
            self.output.truncate(start);
            return Err(Error::new(code::LIMIT, "a row exceeds the limit of 2 GiB"));
        };
        self.output[start + 1..start + 5].copy_from_slice(&length.to_be_bytes());
        Ok(())
    }

    pub fn is_full(&self) -> bool {
        self.output.len() >= FULL
    }

    /// Waits until the socket has taken all that is queued.
    pub fn flush(&mut self) -> Result<()> {
        Ok(self.runtime.block_on(drain(&mut self.socket, &mut self.output))?)
    }

    /// As [`flush`](Self::flush), but gives up if the query should stop. The rest stays queued.
    pub fn flush_while(&mut self, watch: &Watch) -> Result<()> {
        self.runtime.block_on(async {
            loop {
                let draining = drain(&mut self.socket, &mut self.output);
                match tokio::time::timeout(CANCEL_PERIOD, draining).await {
                    Ok(done) => return Ok(done?),
                    Err(_) => watch.check()?,
                }
            }
        })
    }
}

/// A value after its length, as rows and arrays hold it.
pub fn put_cell(output: &mut impl BufMut, cell: Option<&[u8]>) {
    output.put_i32(cell.map_or(-1, |bytes| bytes.len() as i32));
    output.put_slice(cell.unwrap_or_default());
}

/// Loses nothing if it is dropped halfway.
async fn drain(socket: &mut MaybeTls, output: &mut BytesMut) -> io::Result<()> {
    socket.write_all_buf(output).await?;
    socket.flush().await
}
