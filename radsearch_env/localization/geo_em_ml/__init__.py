"""Geo-EM-ML (Kuang et al., 2025): hotspots in shielded pipework. `solver` joins the stages."""
