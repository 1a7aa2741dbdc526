"""The TLS and SASL settings, as the keywords that aiokafka's clients take."""

import ssl
from pathlib import Path
from typing import Any

from aiokafka.abc import AbstractTokenProvider
from aiokafka.errors import KafkaConnectionError

from stream_iforest.errors import UserError
from stream_iforest.settings.kafka import KafkaSettings, SaslSettings, TlsSettings


def security_options(settings: KafkaSettings) -> dict[str, Any]:
    """Files are read anew on each call, so a rotated secret needs no restart."""
    options: dict[str, Any] = {"security_protocol": settings.protocol}
    sasl = settings.sasl
    if settings.protocol.endswith("SSL"):
        options["ssl_context"] = _tls_context(settings.tls)
    if sasl.mechanism == "OAUTHBEARER":
        options |= {"sasl_mechanism": sasl.mechanism, "sasl_oauth_token_provider": _Tokens(sasl)}
    elif sasl.mechanism:
        options |= {
            "sasl_mechanism": sasl.mechanism,
            "sasl_plain_username": sasl.username,
            "sasl_plain_password": _password(sasl),
        }
    return options


def _tls_context(tls: TlsSettings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=tls.ca_file)
    except OSError as error:
        raise UserError(f"kafka.tls.ca_file: cannot load {tls.ca_file}: {error.strerror}") from None
    try:
        if tls.cert_file:  # with a password of None, OpenSSL would prompt for one
            context.load_cert_chain(tls.cert_file, tls.key_file, tls.key_password or "")
    except OSError as error:
        raise UserError(
            f"kafka.tls: cannot load {tls.cert_file} and its key: {error.strerror};"
            " check cert_file, key_file and key_password"
        ) from None
    return context


def _password(sasl: SaslSettings) -> str:
    return sasl.password or _read_secret("password_file", sasl.password_file or "")


def _read_secret(key: str, path: str) -> str:
    # The path is not quoted, as it may be the secret itself under the wrong key.
    try:
        return Path(path).read_text().rstrip("\r\n")
    except OSError as error:
        raise UserError(f"kafka.sasl.{key}: cannot read it: {error.strerror}") from None
    except UnicodeError:
        raise UserError(f"kafka.sasl.{key}: it does not hold text") from None


class _Tokens(AbstractTokenProvider):  # type: ignore[misc]
    """Asked for each new connection, such as the one that follows a token's expiry."""

    def __init__(self, sasl: SaslSettings) -> None:
        self._sasl = sasl

    async def token(self) -> str:
        try:
            if self._sasl.token_file:
                return _read_secret("token_file", self._sasl.token_file)
            return await self._request_token()
        except UserError as error:  # aiokafka retries this kind, and its tasks die of any other
            raise KafkaConnectionError(str(error)) from None

    async def _request_token(self) -> str:
        """The client credentials grant of RFC 6749, section 4.4."""
        from base64 import b64encode
        from urllib.parse import quote_plus

        import aiohttp

        sasl = self._sasl
        login = f"{quote_plus(sasl.username or '')}:{quote_plus(_password(sasl))}"
        form = {"grant_type": "client_credentials"} | ({"scope": sasl.scope} if sasl.scope else {})
        try:
            async with aiohttp.request(
                "POST",
                sasl.token_url or "",
                data=form,
                headers={"Authorization": f"Basic {b64encode(login.encode()).decode()}"},
                allow_redirects=False,
                timeout=aiohttp.ClientTimeout(total=5),
            ) as response:
                if response.status == 200:
                    return str((await response.json())["access_token"])
                problem = f"HTTP status {response.status}"
        except (aiohttp.ClientError, TimeoutError, ValueError, LookupError, TypeError) as error:
            problem = type(error).__name__
        raise UserError(f"kafka.sasl.token_url gave no token: {problem}")
