"""`fit`: point sources and a background, fitted to a survey with no model of the site."""
