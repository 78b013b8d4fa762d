"""The one reader of users' tables, which takes files as people save them."""
