"""What the engines demand of a registry: a TLS certificate, and an OpenPGP signature (RFC 4880) on its checksums."""

import base64
import datetime
import functools
import hashlib
import ipaddress

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa

_CREATED = (1_600_000_000).to_bytes(4)
_RSA, _SHA256 = 1, 8
_SIGNATURE, _PUBLIC_KEY, _USER = 2, 6, 13


@functools.cache
def _key():
    return rsa.generate_private_key(65537, 2048)


def certificate():
    """For 127.0.0.1, in PEM, followed by its key."""
    key, now = _key(), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=registry"), datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    signed, pem = builder.add_extension(address, critical=False).sign(key, hashes.SHA256()), serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return signed.public_bytes(pem) + private


def public_key():
    """As a registry lists it."""
    user, may_sign = b"registry", bytes([2, 27, 3])
    proof = signature(_framed_key() + b"\xb4" + len(user).to_bytes(4) + user, kind=0x13, more=may_sign)
    text = base64.encodebytes(_packet(_PUBLIC_KEY, _framed_key()[3:]) + _packet(_USER, user) + proof).decode()
    armour = f"-----BEGIN PGP PUBLIC KEY BLOCK-----\n\n{text}-----END PGP PUBLIC KEY BLOCK-----\n"
    return {"key_id": _key_id().hex().upper(), "ascii_armor": armour}


def signature(data, kind=0, more=b""):
    facts = bytes([5, 2]) + _CREATED + bytes([9, 16]) + _key_id() + more
    head = bytes([4, kind, _RSA, _SHA256]) + len(facts).to_bytes(2) + facts
    signed = data + head + b"\x04\xff" + len(head).to_bytes(4)
    number = int.from_bytes(_key().sign(signed, padding.PKCS1v15(), hashes.SHA256()))
    return _packet(_SIGNATURE, head + bytes(2) + hashlib.sha256(signed).digest()[:2] + _number(number))


def _framed_key():
    numbers = _key().public_key().public_numbers()
    body = b"\x04" + _CREATED + bytes([_RSA]) + _number(numbers.n) + _number(numbers.e)
    return b"\x99" + len(body).to_bytes(2) + body


def _key_id():
    return hashlib.sha1(_framed_key()).digest()[-8:]


def _number(value):
    return value.bit_length().to_bytes(2) + value.to_bytes((value.bit_length() + 7) // 8)


def _packet(tag, body):
    return bytes([0xC0 | tag, 0xFF]) + len(body).to_bytes(4) + body
