"""Weighing what a network claims against rows of data.

claims (with histograms) -> doubt -> sequential -> verdicts
"""

from skbk._inference.audit.claims import Claim, claims_of
from skbk._inference.audit.verdicts import Audit, Verdict

__all__ = ["Audit", "Claim", "Verdict", "claims_of"]
