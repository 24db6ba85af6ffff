"""Key histories, rule matching, scorers and the ledger of open predictions."""
