"""Send password-reset links by SMTP."""

import logging
import smtplib
import ssl
from email.message import EmailMessage
from threading import Thread
from urllib.parse import unquote, urlsplit

from caloarena.app.settings import settings

log = logging.getLogger(__name__)


def send_in_background(recipient: str, subject: str, body: str) -> None:
    """Send without waiting, so that an answer's timing does not tell who has an address."""
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = settings().mail_from, recipient, subject
    message.set_content(body)
    Thread(target=_send, args=(settings().smtp_url, message)).start()


def _send(smtp_url: str, message: EmailMessage) -> None:
    url, tls = urlsplit(smtp_url), ssl.create_default_context()
    host = url.hostname or ""
    try:
        with (
            smtplib.SMTP_SSL(host, url.port or 465, timeout=30, context=tls)
            if url.scheme == "smtps"
            else smtplib.SMTP(host, url.port or (587 if url.scheme == "smtp" else 25), timeout=30)
        ) as server:
            if url.scheme == "smtp":
                server.starttls(context=tls)
            if url.username:
                server.login(unquote(url.username), unquote(url.password or ""))
            server.send_message(message)
    except OSError as error:
        log.error("Mail could not be sent: %s", error)
