"""From strangeness to rarity, reasons and incidents."""
