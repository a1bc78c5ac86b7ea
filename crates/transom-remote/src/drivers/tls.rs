//! Which certificates a connection trusts.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, ring, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};

use crate::address::{Login, Tls};
use crate::{Error, Result};

/// Those of `sslrootcert`, or else the system's.
pub(super) fn roots(login: &Login) -> Result<Vec<CertificateDer<'static>>> {
    let Some(path) = &login.root_certificate else {
        return Ok(rustls_native_certs::load_native_certs().certs);
    };
    let certificates = CertificateDer::pem_file_iter(path).and_then(Iterator::collect);
    certificates.map_err(|cause| Error::Usage(format!("cannot read {}: {cause}", path.display())))
}

pub(super) fn config(login: &Login) -> Result<ClientConfig> {
    #[expect(
        deprecated,
        reason = "the other provider is a long build, and the MySQL driver uses this one"
    )]
    let provider = Arc::new(ring::default_provider());
    let builder = ClientConfig::builder_with_provider(provider.clone());
    let builder = builder.with_safe_default_protocol_versions().map_err(Error::server)?;
    let builder = if login.tls == Tls::VerifyFull {
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(roots(login)?);
        builder.with_root_certificates(store)
    } else {
        builder.dangerous().with_custom_certificate_verifier(Arc::new(Anyone(provider)))
    };
    Ok(builder.with_no_client_auth())
}

/// Says how to go on, if it was the default of `verify-full` that failed.
pub(super) fn advise(error: Error) -> Error {
    match error {
        Error::Server(message)
            if ["TLS", "SSL", "certificate"].iter().any(|word| message.contains(word)) =>
        {
            Error::Server(format!("{message}; the URL's sslrootcert and sslmode say whom to trust"))
        }
        other => other,
    }
}

/// For `sslmode=require`, which encrypts but does not ask who the server is.
#[derive(Debug)]
struct Anyone(Arc<CryptoProvider>);

type Verdict<T> = Result<T, rustls::Error>;

impl ServerCertVerifier for Anyone {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Verdict<ServerCertVerified> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        verify_tls12_signature(
            message,
            certificate,
            signed,
            &self.0.signature_verification_algorithms,
        )
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        verify_tls13_signature(
            message,
            certificate,
            signed,
            &self.0.signature_verification_algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.signature_verification_algorithms.supported_schemes()
    }
}
