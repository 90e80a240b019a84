"""Certificates for servers on loopback."""

import subprocess

from tests.needs import program


def certificate(folder, name, signer=None, for_loopback=False):
    """NAME.crt and NAME.key. Returns the first's path.

    It names no address, as a camera's own does not, unless it has a `signer` or is `for_loopback`.
    """
    crt, key = folder / f"{name}.crt", folder / f"{name}.key"
    command = [program("openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    command += ["-subj", f"/CN={name}", "-keyout", key, "-out", crt]
    if signer:
        command += ["-CA", signer, "-CAkey", signer.with_suffix(".key")]
    if signer or for_loopback:
        command += ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(command, check=True, capture_output=True)
    return crt
