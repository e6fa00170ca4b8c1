"""What an auditor needs: checkpoints, receipts, exports, erasure and backups."""
