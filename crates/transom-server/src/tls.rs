//! The server's certificate.

use std::error::Error;
use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

use pgwire::tokio::TlsAcceptor;
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

pub struct Tls {
    pub(crate) acceptor: TlsAcceptor,
    /// SCRAM binds the password's proof to the certificate.
    pub(crate) chain_pem: Vec<u8>,
}

impl Tls {
    /// Reads a certificate chain and its private key, both in PEM.
    pub fn load(chain: &Path, key: &Path) -> io::Result<Self> {
        Self::read(chain, key).map_err(|error| {
            let (chain, key) = (chain.display(), key.display());
            io::Error::other(format!("cannot use {chain} and {key} for TLS: {error}"))
        })
    }

    fn read(chain: &Path, key: &Path) -> Result<Self, Box<dyn Error>> {
        let chain_pem = fs::read(chain)?;
        let chain = CertificateDer::pem_slice_iter(&chain_pem).collect::<Result<_, _>>()?;
        #[expect(
            deprecated,
            reason = "the other provider is a long build, and pgwire uses this one"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let mut config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, PrivateKeyDer::from_pem_file(key)?)?;
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(Self { acceptor: Arc::new(config).into(), chain_pem })
    }
}
