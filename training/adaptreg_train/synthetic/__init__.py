"""Pairs with known motion, from phantoms and public scans."""
