"""The forms of the sidebar, as data. `components/builder/fields.js` draws them."""
